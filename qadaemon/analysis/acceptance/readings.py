"""Reduces a registered session to what a comparison needs, so that its pixels can be let go."""

from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from qadaemon.analysis.background import noise_section
from qadaemon.analysis.catalog import CATALOG, catalog_for
from qadaemon.analysis.rods.observation import Observation, RodObservation, observe_rods
from qadaemon.analysis.rods.paper_observers import paper_findings
from qadaemon.analysis.rods.rows import detection_rows, row
from qadaemon.analysis.rods.survey import rod_section
from qadaemon.analysis.session import measure_scene
from qadaemon.analysis.sharpness import OUTLINE
from qadaemon.model.arrays import Floats, Ints
from qadaemon.model.comparison import Arm
from qadaemon.model.images import Images
from qadaemon.model.phantom import Phantom
from qadaemon.model.pixels import coarse_grid, coarse_images, sample
from qadaemon.model.results import Findings
from qadaemon.model.scene import Scene, Section
from qadaemon.model.session import Session

_PAPER_METHODS = ("hl-cho", "hl-cslo")
_NOISE_PIXEL_MM = 2.5
_NOISE_REACH_MM = 45.0


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodReading:
    """One kind of rod under the pooled observer, with a signal taken from these very images."""

    dprime: float
    responses: Floats
    """(rod of this kind, image)."""
    independent: float
    noise_error: float
    """The relative error that the channel covariance adds."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Reading:
    """One side at one dose."""

    arm: Arm
    phantom: Phantom
    doses: dict[str, float]
    """By unit, the best first."""
    section: Section
    """The rods' section, or else the uniform one. Its only images are one slice and the mean of all."""
    noise: Floats
    """(image, point): coarse noise of unit length, by which two reconstructions of one raw scan know each other."""
    rods: dict[str, RodReading]

    @property
    def family(self) -> str:
        return self.phantom.family or self.phantom.id

    @property
    def z_keys(self) -> Ints:
        return z_keys(self.section.z_mm)


def z_keys(z_mm: Floats) -> Ints:
    """Equal for slices at one table position."""
    return np.rint(z_mm * 50).astype(int)


def read_scene(scene: Scene, *, verdict_only: bool = False) -> Reading:
    """Measure a scene. Its reference serves the paper's observers alone; ``verdict_only`` takes only the rods' d′."""
    alone, with_rods = replace(scene, reference=None), rod_section(scene)
    section, session = with_rods or noise_section(scene), scene.session
    observation = observe_rods(alone) if with_rods else None
    rods = observation.rods if observation else ()
    own = tuple(
        each for rod in rods for each in detection_rows(rod.rod.name, "pooled", rod.figures.pooled, headline=True)
    )
    own += tuple(row("signal_gain", rod.rod.name, "nominal", rod.figures.gain) for rod in rods)
    found = Findings() if verdict_only else _other_findings(scene, observation)
    arm = Arm(
        scanner=session.scanner,
        protocol=session.protocol,
        software=session.software,
        acquired_at=session.scans[section.scan[0]].acquired_at,
        phantom=scene.phantom.id,
        scans=len(np.unique(section.scan)),
        images=len(section.hu),
        dose=1.0,
        measurements=own + found.measurements,
        contrasts_hu=_contrasts_hu(scene),
        curves=found.curves,
    )
    return Reading(
        arm=arm,
        phantom=scene.phantom,
        doses=_doses(session),
        section=replace(section, hu=Images([section.hu[len(section.hu) // 2].copy(), section.hu.mean()])),
        noise=coarse_noise(section),
        rods={rod.rod.name: _rod_reading(rod, len(section.hu)) for rod in rods},
    )


def coarse_noise(section: Section) -> Floats:
    """Sampled about the phantom's centre, so that another matrix or field of view gives the same points."""
    coarse = coarse_grid(section.grid, _NOISE_PIXEL_MM)
    axis_mm = np.arange(-_NOISE_REACH_MM, _NOISE_REACH_MM + 1, _NOISE_PIXEL_MM)
    points_mm = np.stack(np.meshgrid(axis_mm + section.pose.x_mm, axis_mm + section.pose.y_mm), axis=-1).reshape(-1, 2)
    noise_hu = sample(coarse_images(section.hu, section.grid, coarse), coarse, points_mm)
    # What is left after both means is free of rods, cupping and a drifting CT number.
    noise_hu = noise_hu - noise_hu.mean(axis=0)
    noise_hu -= noise_hu.mean(axis=1, keepdims=True)
    return np.asarray(noise_hu / np.maximum(np.linalg.norm(noise_hu, axis=1, keepdims=True), 1e-9))


def _other_findings(scene: Scene, observation: Observation | None) -> Findings:
    found = measure_scene(replace(scene, reference=None), catalog_for(observation) if observation else CATALOG)
    kept = [m for m in found.measurements if m.method != "pooled" or m.metric == "eauc"]
    if observation and scene.reference:
        kept += [m for m in paper_findings(scene, observe_rods(scene)).measurements if m.method in _PAPER_METHODS]
    return Findings(measurements=tuple(kept), curves=found.curves)


def _rod_reading(rod: RodObservation, images: int) -> RodReading:
    return RodReading(
        dprime=rod.figures.pooled.value,
        responses=rod.responses.reshape(-1, images),
        independent=rod.samples.independent,
        noise_error=rod.figures.noise_error,
    )


def _doses(session: Session) -> dict[str, float]:
    stated = {
        "mGy": [scan.ctdi_vol_mgy for scan in session.scans],
        "mAs": [scan.exposure_mas for scan in session.scans],
        "mA": [session.protocol.tube_current_ma],
    }
    return {unit: fmean(filter(None, values)) for unit, values in stated.items() if any(values)}


def _contrasts_hu(scene: Scene) -> dict[str, float]:
    contrasts_hu = {OUTLINE: 1000.0}
    for module in (section.module for section in scene.sections):
        contrasts_hu |= {insert.material: module.contrast_hu(insert) for insert in module.inserts}
        contrasts_hu |= {rod.name: rod.contrast_hu for rod in module.rods}
    return contrasts_hu
