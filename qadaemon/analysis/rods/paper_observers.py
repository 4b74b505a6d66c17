"""The protocol of Tseng, Fan and Kupinski (2016): HL-CHO and HL-CSLO, beside the conventional CHO and CSLO."""

from dataclasses import replace

import numpy as np

from qadaemon.analysis.rods.observation import Observation
from qadaemon.analysis.rods.reference import PROTOCOL_IMAGES
from qadaemon.analysis.rods.rows import ALL, HEADLINE_RODS, curve, detection_rows, estimation_row
from qadaemon.analysis.rods.samples import PROTOCOL_PAIRS, Pairs, pair_rods
from qadaemon.errors import NotMeasurableError
from qadaemon.metrics.channels import ROI_MM
from qadaemon.metrics.shuffled_observers import Shuffle, draw_shuffles, shuffled_cho, shuffled_cslo
from qadaemon.model.arrays import Ints
from qadaemon.model.results import Findings, Measurement, Roi, missing
from qadaemon.model.scene import Scene

_FEWEST_PAIRS = 40


def paper_findings(scene: Scene, observation: Observation) -> Findings:
    """AUC, d′ and EAUC by the paper's four observers, as far as the pairs and the reference allow."""
    try:
        _require(max(len(rod.samples.present) for rod in observation.rods))
        pairs = pair_rods(scene, observation.samples)
        found = _detection(scene, observation, pairs) + _estimation(scene, observation, pairs)
    except NotMeasurableError as error:
        return missing("auc", f"hl-cho, hl-cslo, cho and cslo: {error}")
    if observation.no_reference:
        found += missing("auc", f"hl-cho and hl-cslo: {observation.no_reference}")
    # Among the rods' own ROIs, more than one partner would crowd the picture.
    shown = 1 if pairs[0].module == observation.samples.survey.section.module.name else HEADLINE_RODS
    rois = tuple(
        (each.module, Roi(label="no rod", shape="square", x=float(x), y=float(y), size=ROI_MM))
        for each in pairs[:shown]
        for x, y in each.partners_mm[:1]
    )
    return found + Findings(rois=rois)


def _detection(scene: Scene, observation: Observation, pairs: list[Pairs]) -> Findings:
    found, inflation = Findings(), observation.samples.noise.inflation
    for number, (rod, each) in enumerate(zip(observation.rods, pairs, strict=True)):
        if len(each.present) < _FEWEST_PAIRS:
            continue
        shuffles, name = _shuffles(observation, each.series), rod.rod.name
        signals = {"hl-cho": rod.signal.outputs} if rod.signal.is_measured else {}
        for method, signal in {**signals, "cho": None}.items():
            result = shuffled_cho(each.absent, each.present, shuffles, signal, inflation)
            headline = signal is not None and number < HEADLINE_RODS
            rows = detection_rows(name, method, result.dprime, headline=headline, auc=result.area)
            found += Findings(
                measurements=tuple(_judged(row, scene, len(each.present)) for row in rows),
                curves=(curve(name, method, result.curve),) if headline else (),
            )
    return found


def _estimation(scene: Scene, observation: Observation, pairs: list[Pairs]) -> Findings:
    if observation.unseen:
        return Findings()
    count = min(len(each.present) for each in pairs)
    if len(pairs) < 2 or count < _FEWEST_PAIRS:
        return missing("eauc", f"hl-cslo and cslo need {_FEWEST_PAIRS} pairs of each of two or more kinds of rod.")
    absent, present = (
        np.array([each.absent[:count] for each in pairs]),
        np.array([each.present[:count] for each in pairs]),
    )
    shuffles, found = _shuffles(observation, pairs[0].series[:count]), Findings()
    faint = [rod.rod.name for rod in observation.rods if not rod.signal.is_measured]
    if faint and not observation.no_reference:
        found += missing("eauc", f"hl-cslo: the reference is too noisy for {', '.join(faint)}. Raise its dose.")
    high_dose = {} if faint else {"hl-cslo": np.array([rod.signal.outputs for rod in observation.rods])}
    for method, signals in {**high_dose, "cslo": None}.items():
        result = shuffled_cslo(absent, present, shuffles, signals, observation.samples.noise.inflation)
        row = _judged(estimation_row(method, result, headline=signals is not None), scene, count)
        found += Findings(measurements=(row,), curves=(curve(ALL, method, result.curve),) if row.headline else ())
    return found


def _shuffles(observation: Observation, series: Ints) -> list[Shuffle]:
    # A fixed seed: the same images always give the same numbers.
    return draw_shuffles(series, observation.samples.noise.reach, np.random.default_rng(2016))


def _judged(row: Measurement, scene: Scene, pairs: int) -> Measurement:
    """Keep a figure that is short of the paper's protocol off the trends."""
    short = [f"{pairs} of {PROTOCOL_PAIRS} pairs"] if pairs < PROTOCOL_PAIRS else []
    if row.method.startswith("hl-") and scene.reference and scene.reference.images < PROTOCOL_IMAGES:
        short.append(f"{scene.reference.images} of {PROTOCOL_IMAGES} reference images")
    return replace(row, trended=False, note=f"Short of the protocol: {' and '.join(short)}.") if short else row


def _require(pairs: int) -> None:
    if pairs < _FEWEST_PAIRS:
        raise NotMeasurableError(
            f"the protocol is {PROTOCOL_PAIRS} images of each rod, as in 10 scans of 10 slices, and at least "
            f"{_FEWEST_PAIRS} are needed. These scans hold {pairs}."
        )
