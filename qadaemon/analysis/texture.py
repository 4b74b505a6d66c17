"""Noise texture: the radial, 2-D and 3-D NPS."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qadaemon.analysis.background import clear_of_rods, noise_section, spread_over
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.jackknife import jackknife_half_width
from qadaemon.metrics.nps import Profile, longitudinal_profile, noise_power_spectrum, radial_profile
from qadaemon.model.arrays import Floats, Ints
from qadaemon.model.results import Curve, Findings, Measurement, Picture, Roi
from qadaemon.model.scene import Scene, Section

_MOST_IMAGES = 48
_MOST_ROIS = 21
_SLICES_FOR_3D = (8, 16)
_METHOD = "fourier"
_FREQUENCY = "Spatial frequency (1/mm)"


def measure_nps(scene: Scene, found: Findings) -> Findings:
    """The mean and peak frequency of the NPS, with its radial curve and its 2-D picture."""
    section = noise_section(scene)
    grid, squares = section.grid, _squares(section)
    spectra = [
        noise_power_spectrum(
            np.stack([section.hu[image][square] for square in squares]), steps_mm=(grid.dy_mm, grid.dx_mm)
        )
        for image in spread_over(section, _MOST_IMAGES)
    ]
    mean = replace(spectra[0], power=np.mean([spectrum.power for spectrum in spectra], axis=0))
    radial = radial_profile(mean)
    powers = np.array([radial_profile(spectrum).power for spectrum in spectra])

    def figure(metric: str, of: Callable[[Profile], float]) -> Measurement:
        half_width = jackknife_half_width(lambda power: of(replace(radial, power=power)), powers)
        measurement = Measurement(metric=metric, target="background", method=_METHOD, value=of(radial), unit="1/mm")
        return measurement.within(half_width)

    return Findings(
        measurements=(
            figure("nps_fav", lambda profile: profile.mean_per_mm),
            replace(figure("nps_fpeak", lambda profile: profile.peak_per_mm), headline=False),
        ),
        curves=(_curve("nps", radial, _FREQUENCY, "NPS (HU² mm²)"),),
        pictures=(_picture("2-D NPS", mean.power, mean.steps_mm),),
        rois=((section.module.name, _roi(section, squares[0])),),
    )


def measure_nps_3d(scene: Scene, found: Findings) -> Findings:
    """The 3-D NPS, as its profile along z and its plane through fx and fz."""
    section = noise_section(scene)
    run, squares = _even_run(section), _squares(section)
    step_mm = float(section.z_mm[run[1]] - section.z_mm[run[0]])
    spectrum = noise_power_spectrum(
        np.stack([section.hu[run, rows, columns] for rows, columns in squares]),
        steps_mm=(step_mm, section.grid.dy_mm, section.grid.dx_mm),
    )
    along_z = longitudinal_profile(spectrum)
    mean = Measurement(
        metric="nps_fav_z", target="background", method=_METHOD, value=along_z.mean_per_mm, unit="1/mm", headline=False
    )
    return Findings(
        measurements=(mean,),
        curves=(_curve("nps_z", along_z, "Frequency along z (1/mm)", "NPS (HU² mm)"),),
        pictures=(_picture("3-D NPS, fx against fz", spectrum.power.mean(axis=1), (step_mm, section.grid.dx_mm)),),
    )


def _squares(section: Section) -> list[tuple[slice, slice]]:
    """Half-overlapping squares of clear background, the nearest to the phantom's centre first.

    They are TG-233's 64 pixels, but kept between 28 and 40 mm, so that the lowest frequency hardly moves with the zoom.
    Where none fits between the rods, they are 24 mm.
    """
    grid, clear = section.grid, clear_of_rods(section)
    centre = grid.index_from_image(section.pose.xy_mm).round().astype(int)
    steps = sorted(np.ndindex(11, 11), key=lambda step: (step[0] - 5) ** 2 + (step[1] - 5) ** 2)
    for side_mm in (np.clip(64 * grid.dx_mm, 28, 40), 24):
        half = max(4 * round(side_mm / grid.dx_mm / 8), 8)
        corners = centre + half * (np.array(steps) - 6)
        within = ((corners >= 0) & (corners + 2 * half <= clear.shape)).all(axis=1)
        squares = [np.s_[row : row + 2 * half, column : column + 2 * half] for row, column in corners[within]]
        if squares := [square for square in squares if clear[square].all()]:
            return squares[:_MOST_ROIS]
    raise NotMeasurableError(f"No uniform square of {2 * half * grid.dx_mm:.0f} mm lies in the field of view.")


def _even_run(section: Section) -> Ints:
    """The longest run of evenly spaced slices of one scan."""
    steps_mm = np.where(np.diff(section.scan) == 0, np.diff(section.z_mm), np.nan)
    breaks = np.flatnonzero(~np.isclose(steps_mm[1:], steps_mm[:-1], rtol=0.02)) + 1
    steps = max(np.split(np.arange(len(steps_mm)), breaks), key=len)
    fewest, most = _SLICES_FOR_3D
    if len(steps) + 1 < fewest or not steps_mm[steps[0]] > 0:
        raise NotMeasurableError(f"The 3-D NPS needs {fewest} evenly spaced uniform slices in one scan.")
    return np.arange(steps[0], steps[-1] + 2)[:most]


def _curve(kind: str, profile: Profile, x_label: str, y_label: str) -> Curve:
    x, y = profile.frequency_per_mm, profile.power
    return Curve(kind=kind, target="background", method=_METHOD, x=x, y=y, x_label=x_label, y_label=y_label)


def _picture(title: str, power: Floats, steps_mm: tuple[float, ...]) -> Picture:
    top = float(power.max())
    levels = np.rint(np.fft.fftshift(power) * 255 / top).astype(np.uint8)
    return Picture(kind="nps", title=title, levels=levels, window=(0.0, top), size=(1 / steps_mm[1], 1 / steps_mm[0]))


def _roi(section: Section, square: tuple[slice, slice]) -> Roi:
    grid, (rows, columns) = section.grid, square
    x_mm, y_mm = grid.x_mm[columns], grid.y_mm[rows]
    return Roi(label="NPS", shape="square", x=float(x_mm.mean()), y=float(y_mm.mean()), size=len(x_mm) * grid.dx_mm)
