"""Every measurement, in two chains that run side by side."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from qadaemon.analysis import (
    artefacts,
    contrast,
    detectability,
    dose,
    geometry,
    resolution,
    sharpness,
    texture,
    uniformity,
)
from qadaemon.analysis.background import plain_sections
from qadaemon.analysis.places import target_in
from qadaemon.analysis.rods import observers
from qadaemon.analysis.rods.observation import Observation
from qadaemon.model.results import Findings
from qadaemon.model.scene import Scene

Measure: TypeAlias = Callable[[Scene, Findings], Findings]
"""Takes what the earlier entries of its chain found, and returns only what it adds."""
Chain: TypeAlias = tuple[tuple[tuple[str, ...], Measure], ...]
"""With each entry, the metrics that are listed as not measured when it raises NotMeasurableError."""


def _sized(measure: Measure) -> Measure:
    """For what is measured in the noise section alone: the sizes of a stepped phantom must not share a trend."""

    def sized(scene: Scene, found: Findings) -> Findings:
        own = measure(scene, found)
        if not (sections := plain_sections(scene)):
            return own
        named = partial(target_in, scene, sections[0])
        return replace(
            own,
            measurements=tuple(replace(each, target=named(each.target)) for each in own.measurements),
            curves=tuple(replace(each, target=named(each.target)) for each in own.curves),
        )

    return sized


_INTERDEPENDENT: Chain = (
    (("noise_sd",), uniformity.measure_noise),
    (("uniformity",), uniformity.measure_uniformity),
    (("slice_width",), geometry.measure_slice_width),
    (("ct_number", "linearity"), contrast.measure_inserts),
    (("cnr",), contrast.measure_cnr),
    (("nps_fav", "nps_fpeak"), _sized(texture.measure_nps)),
    (("ttf50", "ttf10"), sharpness.measure_ttf),
    (("auc", "dprime", "eauc"), observers.measure_observers),
    (("dprime", "neq"), _sized(detectability.measure_fourier_detectability)),
    (("ssde",), _sized(dose.measure_dose)),
)
_INDEPENDENT: Chain = (
    (("ring_amplitude", "streak_amplitude"), artefacts.measure_artefacts),
    (("distance",), geometry.measure_distances),
    (("position",), geometry.measure_position),
    (("resolution",), resolution.measure_bars),
    (("mtf50", "mtf10"), resolution.measure_point_mtf),
    (("nps_fav_z",), _sized(texture.measure_nps_3d)),
)
CATALOG = (_INTERDEPENDENT, _INDEPENDENT)


def catalog_for(observation: Observation) -> tuple[Chain, ...]:
    """The catalog for a scene whose rods have been observed already."""
    instead: dict[Measure, Measure] = {observers.measure_observers: partial(observers.observed_findings, observation)}
    return tuple(tuple((metrics, instead.get(measure, measure)) for metrics, measure in chain) for chain in CATALOG)
