"""The artefact check of every slice that shows one material, and its montage."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qadaemon.analysis.background import clear_of_rods, noise_section
from qadaemon.analysis.pictures import grey_picture
from qadaemon.metrics.artefacts import Artefact, RingSearch, find_rings, find_streaks
from qadaemon.model.arrays import Floats
from qadaemon.model.pixels import block_means, centre_and_spread, coarse_grid
from qadaemon.model.results import Curve, Findings, Measurement, Picture, Roi
from qadaemon.model.scene import Scene, Section

_RIM_MM = 8.0
"""Next to air, the kernel and the beam-hardening correction draw rings of their own."""
_STREAK_PIXEL_MM = 3.0
_MOST_TILES = 25
_FLAGGED_PIXELS, _CLEAN_PIXELS = 860, 320
"""The montage's side. A clean one is stored with every daily scan, and so kept small."""


def measure_artefacts(scene: Scene, found: Findings) -> Findings:
    """The strongest ring and the strongest streak, each zero where there is none."""
    first = noise_section(scene)
    others = (s for s in scene.sections if (s.module.uniform or s.module.rods) and not s.module.inserts)
    sections = list(dict.fromkeys([first, *others]))
    searches = [_search(scene, section) for section in sections]
    images = [(section, image) for section in sections for image in range(len(section.hu))]
    starts = np.cumsum([0, *(len(section.hu) for section in sections[:-1])]).tolist()
    rings = [a for (found, _), start in zip(searches, starts, strict=True) for a in _numbered(found.artefacts, start)]
    streaks = [a for (_, found), start in zip(searches, starts, strict=True) for a in _numbered(found, start)]
    kinds = {each.image: each.kind for each in (*streaks, *rings) if each.image is not None}
    return Findings(
        measurements=(_strongest("ring_amplitude", rings, images), _strongest("streak_amplitude", streaks, images)),
        curves=(_limit_curve(searches[0][0].radii_mm, searches[0][0].limit_hu),),
        pictures=(_montage(images, kinds, flagged=bool(rings or streaks)),),
    )


def _search(scene: Scene, section: Section) -> tuple[RingSearch, list[Artefact]]:
    """The rings and the streaks of one section."""
    clear, grid, module = clear_of_rods(section), section.grid, section.module
    if section.diameter_mm:
        clear &= grid.radii_mm(section.pose.x_mm, section.pose.y_mm) < section.diameter_mm / 2 - _RIM_MM
    search = find_rings(section.hu, grid, clear, scene.session.scans[section.scan[0]].axis_mm or (0.0, 0.0))
    # The real module may hold more rods than its definition places, and a circle of them looks like a band.
    least_hu = max((abs(rod.contrast_hu) / 2 for rod in module.rods if module.core_mm), default=0)
    rings = tuple(each for each in search.artefacts if abs(each.amplitude_hu) > least_hu)
    coarse = coarse_grid(grid, _STREAK_PIXEL_MM)
    coarse_hu = np.array([block_means(image_hu, grid, coarse) for image_hu in section.hu])
    streaks = find_streaks(coarse_hu, coarse, block_means(clear.astype(np.float32), grid, coarse) > 0.99)
    # A strong ring shows along its tangents too.
    rings_hu = {ring.image: abs(ring.amplitude_hu) for ring in rings}
    return replace(search, artefacts=rings), [s for s in streaks if abs(s.amplitude_hu) > rings_hu.get(s.image, 0)]


def _numbered(artefacts: Sequence[Artefact], start: int) -> list[Artefact]:
    return [each if each.image is None else replace(each, image=start + each.image) for each in artefacts]


def _strongest(metric: str, artefacts: Sequence[Artefact], images: Sequence[tuple[Section, int]]) -> Measurement:
    none = Measurement(
        metric=metric,
        target="background",
        method="matched-filter",
        value=0.0,
        unit="HU",
        headline=metric == "ring_amplitude",
        note=f"None found. Images checked: {len(images)}.",
    )
    if not artefacts:
        return none
    worst = max(artefacts, key=lambda each: each.least_hu)
    where = "in the mean of the images"
    if worst.image is not None:
        section, image = images[worst.image]
        count = len({each.image for each in artefacts} - {None})
        where = f"at z = {section.z_mm[image]:g} mm. Images with one: {count} of {len(images)}"
    shade = "Bright" if worst.amplitude_hu > 0 else "Dark"
    centre = "the image's centre" if worst.kind == "streak" else "the rotation axis"
    note = f"{shade} {worst.kind} {worst.distance_mm:.0f} mm from {centre}, {where}."
    return replace(none, value=abs(worst.amplitude_hu), headline=True, note=note).within(1.96 * worst.error_hu)


def _limit_curve(radii_mm: Floats, limit_hu: Floats) -> Curve:
    return Curve(
        kind="ring-limit",
        target="background",
        method="matched-filter",
        x=radii_mm[::8],
        y=limit_hu[::8],
        x_label="Radius (mm)",
        y_label="Faintest ring found in one image (HU)",
    )


def _montage(images: Sequence[tuple[Section, int]], kinds: dict[int, str], *, flagged: bool) -> Picture:
    """Each image about its own level, in a narrow window. Of too many, the flagged and an even spread are shown."""
    spread = np.linspace(0, len(images) - 1, _MOST_TILES).round().astype(int).tolist()
    shown = sorted(list(dict.fromkeys([*list(kinds)[: _MOST_TILES // 2], *spread[::2], *spread]))[:_MOST_TILES])
    grid = images[0][0].grid
    across = math.ceil(math.sqrt(len(shown)))
    down = math.ceil(len(shown) / across)
    pixels = min((_FLAGGED_PIXELS if flagged else _CLEAN_PIXELS) / across, 256)
    tile = coarse_grid(grid, grid.dx_mm * grid.columns / pixels)
    sheet_hu = np.full((down, across, tile.rows, tile.columns), -1000, dtype=np.float32)
    width_mm, height_mm, rois, noises_hu = tile.columns * tile.dx_mm, tile.rows * tile.dy_mm, [], []
    for place, number in enumerate(shown):
        (section, image), (row, column) = images[number], divmod(place, across)
        tile_hu = block_means(section.hu[image], grid, tile)
        level_hu, noise_hu = centre_and_spread(
            tile_hu[block_means(section.usable.astype(np.float32), grid, tile) > 0.5]
        )
        sheet_hu[row, column] = tile_hu - level_hu
        noises_hu.append(noise_hu)
        if number in kinds:
            x_mm, y_mm = (column - (across - 1) / 2) * width_mm, (row - (down - 1) / 2) * height_mm
            label = f"{kinds[number]}, z = {section.z_mm[image]:g}"
            rois.append(Roi(label=label, shape="square", x=x_mm, y=y_mm, size=0.9 * min(width_mm, height_mm)))
    reach_hu = float(max(10, round(4 * np.median(noises_hu))))
    return grey_picture(
        "montage",
        f"Artefact check: {len(shown)} of {len(images)} images, each less its median",
        sheet_hu.transpose(0, 2, 1, 3).reshape(down * tile.rows, across * tile.columns),
        (-reach_hu, reach_hu),
        (across * width_mm, down * height_mm),
        tuple(rois),
    )
