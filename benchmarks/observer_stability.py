"""How far the mean AUC of the pooled and predicted observers moves with the number of scans.

Each session of 50 scans is also analysed in disjoint parts, so that the columns share their noise and differ by method.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.rod_trials import IMAGING, MITA, RODS, imaging_for, new_reference, observe, random_placement, scan
from benchmarks.rod_truth import rod_truth
from benchmarks.table import print_table

SCANS = (2, 10, 50)
METHODS = ("pooled", "predicted")


def rows(trials: int) -> Iterator[list[str]]:
    rng = np.random.default_rng(4)
    for auc in (0.75, 0.85, 0.95):
        imaging = imaging_for(auc)
        errors: dict[tuple[str, int], list[float]] = {(method, scans): [] for method in METHODS for scans in SCANS}
        for _ in range(trials):
            reference, placement = new_reference(rng), random_placement(rng)
            truths = rod_truth(MITA, IMAGING, placement).with_noise(imaging.noise_sd_hu).aucs
            session = scan(imaging, placement, max(SCANS), rng, 0.625)
            for scans in SCANS:
                parts = range(0, max(SCANS), scans)
                found = [observe(replace(session, scans=session.scans[first:]), reference, scans) for first in parts]
                for method in METHODS:
                    keys = [("auc", method, rod) for rod in RODS]
                    if values := [[each[key].value for key in keys] for each in found if keys[0] in each]:
                        errors[method, scans].append(np.mean(values - truths))
        for method in METHODS:
            means = [np.mean(errors[method, scans]) for scans in SCANS]
            yield [str(auc), method, *(f"{mean:+.4f}" for mean in means), f"{np.ptp(means):.4f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=8, help="sessions of 50 scans at each dose")
    header = ["True AUC", "Method", *(f"Mean error, {scans} scans" for scans in SCANS), "Range (target 0.005)"]
    print_table(header, rows(parser.parse_args().trials))
