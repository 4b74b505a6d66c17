"""Error, bias and interval coverage of the model observers, from whole simulated images."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.rod_trials import (
    CENTRED,
    IMAGING,
    MITA,
    RODS,
    imaging_for,
    new_reference,
    observe,
    random_placement,
    scan,
)
from benchmarks.rod_truth import rod_truth
from benchmarks.table import print_table
from qadaemon.model.arrays import Floats

AUCS = (0.75, 0.85, 0.95)
# The slice step, and the distance over which slices share noise, in mm. The slices are 0.625 mm thick.
SLICES = {"independent": (0.625, None), "overlapping": (0.3125, None), "helical": (0.625, 1.25)}
CELLS = [("independent", auc) for auc in AUCS] + [("overlapping", 0.8), ("overlapping", 0.9), ("helical", 0.85)]
PAPER_METHODS = ("hl-cho", "cho", "hl-cslo", "cslo")


@dataclass
class Cell:
    """For each (scans, metric, method, target): every trial's value, low, high and truth."""

    slices: str
    auc: float
    rows: dict[tuple[int, str, str, str], list[tuple[float, ...]]] = field(default_factory=lambda: defaultdict(list))

    def table(self, scans: int, metric: str, method: str, target: str) -> Floats:
        return np.array(self.rows[scans, metric, method, target]).reshape(-1, 4).T

    def errors(self, scans: int, method: str, rod: str) -> Floats:
        value, _, _, truth = self.table(scans, "auc", method, rod)
        return value - truth

    def covered(self, scans: int, metric: str, method: str) -> Iterator[bool]:
        for target in RODS if metric in ("auc", "dprime") else ["all"]:
            value, low, high, truth = self.table(scans, metric, method, target)
            truth = value.mean() if method in PAPER_METHODS else truth
            yield from (low <= truth) & (truth <= high)


def run(trials: int) -> list[Cell]:
    rng = np.random.default_rng(3)
    cells = [Cell(slices, auc) for slices, auc in CELLS]
    eaucs = [CENTRED.with_noise(CENTRED.noise_for(cell.auc)).eauc() for cell in cells]
    for _ in range(trials):
        reference, placement = new_reference(rng), random_placement(rng)
        unit = rod_truth(MITA, IMAGING, placement)
        for cell, eauc in zip(cells, eaucs, strict=True):
            step_mm, spread_mm = SLICES[cell.slices]
            imaging = replace(imaging_for(cell.auc), noise_spread_mm=spread_mm)
            truth = unit.with_noise(imaging.noise_sd_hu)
            truths = {("eauc", "all"): eauc, ("signal_gain", "all"): 1.0, ("ttf50", "all"): imaging.blur_ttf50_per_mm}
            for rod, auc, dprime in zip(RODS, truth.aucs, truth.dprimes, strict=True):
                truths |= {("auc", rod): auc, ("dprime", rod): dprime}
            session = scan(imaging, placement, 10, rng, step_mm)
            for scans in (10, 1) if cell.slices == "independent" else (10,):
                for (metric, method, target), m in observe(session, reference, scans).items():
                    if (metric, target) in truths:
                        cell.rows[scans, metric, method, target].append(
                            (m.value, m.low, m.high, truths[metric, target])
                        )
    return cells


def accuracy_rows(cells: list[Cell], trials: int) -> Iterator[list[str]]:
    ratios = []
    for cell in cells:
        for rod in RODS:
            errors = [cell.errors(*key, rod) for key in ((10, "hl-cho"), (10, "pooled"), (1, "predicted"))]
            paper, pooled, predicted = (np.sqrt(np.mean(each**2)) for each in errors)
            truth = cell.table(10, "auc", "pooled", rod)[3].mean()
            ratios.append([pooled / paper, errors[1].mean() / truth, predicted / paper, len(errors[2]) / trials])
            yield [rod, f"{truth:.3f}", f"{paper:.4f}", *_shown(ratios[-1])]
    yield ["**Mean**", "", "", *_shown(np.mean(ratios, axis=0))]
    yield ["**Target**", "", "", "at most 0.60", "under 0.5%", "at most 0.75", ""]


def _shown(ratios: list[float]) -> list[str]:
    return [f"{ratios[0]:.2f}", f"{ratios[1]:+.2%}", f"{ratios[2]:.2f}", f"{ratios[3]:.0%}"]


def coverage_rows(cells: list[Cell]) -> Iterator[list[str]]:
    figures = [
        (10, metric, method) for method in ("hl-cho", "cho", "pooled", "predicted") for metric in ("auc", "dprime")
    ]
    figures += [(10, "eauc", method) for method in ("hl-cslo", "cslo", "pooled")]
    figures += [(10, "signal_gain", "pooled"), (10, "ttf50", "rod-fit"), (1, "auc", "pooled"), (1, "auc", "predicted")]
    for figure in figures:
        shown = []
        for correlated in (False, True):
            hits = [
                hit for cell in cells if (cell.slices != "independent") == correlated for hit in cell.covered(*figure)
            ]
            shown.append(f"{np.mean(hits):.1%} of {len(hits)}" if hits else "")
        yield [*map(str, figure), *shown]


def report(cells: list[Cell], trials: int) -> None:
    independent = [cell for cell in cells if cell.slices == "independent"]
    header = ["Rod", "True AUC", "hl-cho RMSE, 10 scans", "pooled RMSE ratio, 10 scans", "pooled bias"]
    print_table([*header, "predicted RMSE ratio, 1 scan", "1 scan gave a figure"], accuracy_rows(independent, trials))
    header = ["Scans", "Metric", "Method", "Covered, independent slices (target 92 to 98%)", "Overlapping or helical"]
    print_table(header, coverage_rows(cells))
    fits = [(cell.auc, cell.table(10, "ttf50", "rod-fit", "all")) for cell in independent]
    print_table(
        ["True AUC", "rod-fit gave a TTF50", "Median error", "Median half-width of its interval"],
        (
            [
                auc,
                f"{len(v) / trials:.0%}",
                f"{np.median(v / truth) - 1:+.1%}",
                f"±{np.median((high - low) / v) / 2:.0%}",
            ]
            for auc, (v, low, high, truth) in fits
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="sessions in each of the six cells")
    trials = parser.parse_args().trials
    report(run(trials), trials)
