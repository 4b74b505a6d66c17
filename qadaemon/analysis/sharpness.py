"""The TTF of every circular edge that allows one: the phantom's outline, its inserts and its rods."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from qadaemon.analysis.background import spread_over
from qadaemon.analysis.places import places_mm, target_in
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.jackknife import jackknife_half_width
from qadaemon.metrics.ttf import Edge, circular_edge, frequency_at, without_wall
from qadaemon.model.arrays import Floats
from qadaemon.model.results import Curve, Findings, Measurement, missing
from qadaemon.model.scene import Scene, Section

METHOD = "circular-edge"
OUTLINE = "edge"
_LEAST_TOTAL_CNR = 15.0
_SMALLEST_DISC_MM = 5.0
_FADED = 0.03
_AIR_CONTRAST_HU = -800.0
_THICK_WALL_MM = 4.5


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class _Disc:
    target: str
    section: Section
    xy_mm: tuple[float, float]
    diameter_mm: float
    contrast_hu: float
    """Nominal."""


def measure_ttf(scene: Scene, found: Findings) -> Findings:
    """``ttf50`` and ``ttf10`` with the curve, for each edge."""
    noise_hu = found.value("noise_sd") or 0.0
    findings, faint = Findings(), []
    for disc in _discs(scene):
        try:
            # Twice the nominal contrast is a safe bound, and spares binning the many rods that have no chance.
            if 2 * abs(disc.contrast_hu) * np.sqrt(len(disc.section.hu)) < _LEAST_TOTAL_CNR * noise_hu:
                faint.append(disc.target)
            elif edge := _edge(disc):
                findings += _transfer(disc, edge)
            elif disc.target.startswith(OUTLINE):
                findings += missing("ttf50", f"{disc.target}: Heavy noise hides the outline's step.")
            else:
                faint.append(disc.target)
        except NotMeasurableError as error:
            findings += missing("ttf50", f"{disc.target}: {error}")
    if faint:
        findings += missing("ttf50", f"Too faint for a circular edge (total CNR under 15): {', '.join(faint)}.")
    if not any(section.diameter_mm for section in scene.sections):
        findings += missing("ttf50", f"{OUTLINE}: The phantom's outline is not in view.")
    return findings


def _discs(scene: Scene) -> list[_Disc]:
    """One disc for each target, the outline first."""
    discs: dict[str, _Disc] = {}
    for section in sorted(scene.sections, key=lambda section: not section.module.uniform):
        module = section.module
        # An optional insert is a vial, whose wall spoils the edge.
        inserts = [insert for insert in module.inserts if not insert.optional and insert.radius_mm]
        shapes = [(OUTLINE, (0.0, 0.0), section.diameter_mm, -1000.0)]
        shapes += [(i.material, i.xy_mm, i.diameter_mm, module.contrast_hu(i)) for i in inserts]
        shapes += [(rod.name, rod.xy_mm, rod.diameter_mm, rod.contrast_hu) for rod in module.rods if rod.xy_mm]
        for name, xy_mm, diameter_mm, contrast_hu in shapes:
            target = target_in(scene, section, name)
            if diameter_mm and diameter_mm >= _SMALLEST_DISC_MM and target not in discs:
                discs[target] = _Disc(
                    target=target, section=section, xy_mm=xy_mm, diameter_mm=diameter_mm, contrast_hu=contrast_hu
                )
    return list(discs.values())


def _edge(disc: _Disc) -> Edge | None:
    """The disc's edge, or None when it is too faint."""
    section = disc.section
    images = spread_over(section, 8 if disc.diameter_mm > 100 else 400)
    centres_mm = places_mm(section, disc.xy_mm)[images]
    edge = circular_edge(section.hu.only(images), section.grid, centres_mm, disc.diameter_mm, section.field)
    if disc.target.startswith(OUTLINE):
        edge = without_wall(edge, likely=section.module.material == "water" and section.wall_mm < _THICK_WALL_MM)
    return (
        edge if abs(edge.contrast_hu) * np.sqrt(len(edge.bins)) >= _LEAST_TOTAL_CNR * max(edge.noise_hu, 0.5) else None
    )


def _transfer(disc: _Disc, edge: Edge) -> Findings:
    def at(level: float, bins: Floats) -> float:
        return frequency_at(level, edge.frequency_per_mm, edge.ttf(bins))

    target, total = disc.target, edge.bins.sum(axis=0)
    note = f"Contrast {edge.contrast_hu:.0f} HU, noise {edge.noise_hu:.1f} HU."
    if edge.floor_hu is not None:
        note += f" Air that was cut off at {edge.floor_hu:.0f} HU is restored from the edge's other half."
    if edge.wall:
        note += f" A wall of {edge.wall.thickness_mm:.1f} mm is taken out."
    ttf = edge.ttf(total)
    # Once the response has died away, what follows is noise.
    shown = slice(int(np.argmax(ttf < _FADED)) + 1 if ttf.min() < _FADED else None)
    curve = Curve(
        kind="ttf",
        target=target,
        method=METHOD,
        x=edge.frequency_per_mm[shown],
        y=ttf[shown],
        x_label="Spatial frequency (1/mm)",
        y_label="TTF",
    )
    findings = Findings(curves=(curve,))
    for metric, level in (("ttf50", 0.5), ("ttf10", 0.1)):
        try:
            measurement = Measurement(
                metric=metric,
                target=target,
                method=METHOD,
                value=at(level, total),
                unit="1/mm",
                headline=metric == "ttf50" and target == OUTLINE,
                version=2 if disc.contrast_hu < _AIR_CONTRAST_HU else 1,
                note=note,
            )
            findings += Findings(
                measurements=(measurement.within(jackknife_half_width(partial(at, level), edge.bins)),)
            )
        except NotMeasurableError as error:
            findings += missing(metric, f"{target}: {error}")
    return findings
