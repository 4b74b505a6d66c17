"""Task-based figures that need no rods: Fourier d′ and NEQ, from the session's own TTF and NPS."""

from dataclasses import replace

import numpy as np

from qadaemon.analysis.sharpness import OUTLINE
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.fourier_observers import System, disc_detectability
from qadaemon.model.phantom import Rod
from qadaemon.model.results import Curve, Findings, Measurement
from qadaemon.model.scene import Scene

TG233_TASKS = (
    Rod(diameter_mm=1, contrast_hu=100),
    Rod(diameter_mm=5, contrast_hu=10),
    Rod(diameter_mm=10, contrast_hu=10),
)
_NEQ_AT_PER_MM = 0.2


def measure_fourier_detectability(scene: Scene, found: Findings) -> Findings:
    """d′ of four observers for TG-233's discs and the phantom's own rods, and the NEQ."""
    ttf = task_ttf(scene, found)
    nps = next((curve for curve in found.curves if curve.kind == "nps"), None)
    if nps is None:
        raise NotMeasurableError("The Fourier observers need an NPS, which these images do not give.")
    frequency_per_mm = (np.arange(400) + 0.5) * nps.x[-1] / 400
    system = System(
        frequency_per_mm=frequency_per_mm,
        ttf=np.interp(frequency_per_mm, ttf.x, ttf.y, right=0),
        # The ROIs cannot resolve the spectrum below their first bin; there it is taken to follow CT's ramp to zero.
        nps_hu2_mm2=np.interp(frequency_per_mm, np.append(0, nps.x[1:]), np.append(0, nps.y[1:])),
    )
    rods = [rod for section in scene.sections for rod in section.module.rods]
    note, version = f"With the TTF of {ttf.target} ({ttf.method}).", task_version(scene, found)
    measurements = [
        Measurement(
            metric="dprime",
            target=task.name,
            method=method,
            value=value,
            version=version,
            headline=not rods and (task, method) == (TG233_TASKS[1], "npw"),
            note=note,
        )
        for task in {task.name: task for task in (*TG233_TASKS, *rods)}.values()
        for method, value in disc_detectability(
            system, diameter_mm=task.diameter_mm, contrast_hu=task.contrast_hu
        ).items()
    ]
    neq = float(np.interp(_NEQ_AT_PER_MM, frequency_per_mm, system.neq_per_mm2))
    measurements.append(
        Measurement(
            metric="neq",
            target="background",
            method="fourier",
            value=neq,
            unit="1/mm²",
            version=version,
            headline=False,
            note=note,
        )
    )
    neq_per_mm2 = np.interp(nps.x[1:], frequency_per_mm, system.neq_per_mm2)
    curve = replace(nps, kind="neq", x=nps.x[1:], y=neq_per_mm2, y_label="NEQ (1/mm²)")
    return Findings(measurements=tuple(measurements), curves=(curve,))


def task_ttf(scene: Scene, found: Findings) -> Curve:
    """The TTF that stands for the scanner's resolution.

    The choice rests on the phantom, not on today's noise, so that a trend does not hop between edges: the faintest
    insert of at least 200 HU, else the outline, else the fit to the rods.
    """
    curves = {curve.target: curve for curve in found.curves if curve.kind == "ttf"}
    contrasts_hu = {
        insert.material: abs(section.module.contrast_hu(insert))
        for section in scene.sections
        for insert in section.module.inserts
    }
    inserts = sorted((name for name in contrasts_hu if contrasts_hu[name] >= 200), key=contrasts_hu.__getitem__)
    fitted = [target for target, curve in curves.items() if curve.method == "rod-fit"]
    for target in (*inserts, OUTLINE, *fitted):
        if target in curves:
            return curves[target]
    raise NotMeasurableError("This needs a TTF, and no edge allows one.")


def task_version(scene: Scene, found: Findings) -> int:
    """A figure that rests on `task_ttf` changes its definition when that does."""
    ttf = task_ttf(scene, found)
    return max((m.version for m in found.measurements if (m.target, m.method) == (ttf.target, ttf.method)), default=1)
