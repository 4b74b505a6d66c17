"""Table 5 of Tseng, Fan and Kupinski (2016): what 100 pairs keep of the performance that 500 pairs show.

Channel outputs of Gaussian noise are Gaussian, so they are drawn from their exact covariance at the paper's pixels.
"""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq

from benchmarks.rod_truth import Truth, rod_truth
from benchmarks.table import print_table
from qadaemon.metrics.shuffled_observers import draw_shuffles, shuffled_cho, shuffled_cslo
from qadaemon.model.arrays import Floats
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.setup import Imaging, Placement

IMAGING = Imaging(fov_mm=180, matrix=512, thickness_mm=0.625, noise_sd_hu=1)
# The 500-pair baseline falls a little short of the true figure, so the doses aim that much above the range.
AUCS, EAUCS = (0.76, 0.835, 0.905), (0.36, 0.535, 0.71)
# The phantom, the paper's accuracy for the conventional and the proposed observer, and the target for the latter.
TASKS = {
    "Detection": ("mita-cct183", "85.9 to 91.2%", "97.4 to 99.9%", 0.97),
    "Size": ("qrm-lc-fd1", "84.4 to 87.5%", "97.1 to 98.9%", 0.96),
    "Contrast": ("qrm-lc-fd4", "92.8 to 95.3%", "97.5 to 99.7%", 0.97),
    "Size and contrast": ("mita-cct189", "88.2 to 90.7%", "94.8 to 98.3%", 0.97),
}


def trial(truth: Truth, high_dose: Truth, rng: np.random.Generator) -> list[float]:
    """The baseline from 500 pairs, then the conventional and the proposed observer on the first 100 of them."""
    absent, present = truth.draw(500, rng), truth.draw(500, rng) + truth.signals[:, None]
    reference = truth.signals + high_dose.draw(40, rng).mean(axis=1)
    full, reduced = (draw_shuffles(np.zeros(n, dtype=int), 0, rng, training) for n, training in ((500, 240), (100, 20)))
    runs = ((500, full, None), (100, reduced, None), (100, reduced, reference))
    if len(reference) > 1:
        return [shuffled_cslo(absent[:, :n], present[:, :n], shuffles, s).area for n, shuffles, s in runs]
    return [shuffled_cho(absent[0, :n], present[0, :n], each, s if s is None else s[0]).area for n, each, s in runs]


def series(truth: Truth, trials: int, rng: np.random.Generator) -> Iterator[Floats]:
    """The means at three doses, which share a reference dose of ten times the highest."""
    if len(truth.signals) == 1:
        noises = [truth.noise_for(auc) for auc in AUCS]
    else:
        noises = [brentq(lambda sd, e=eauc: truth.with_noise(sd).eauc(5000) - e, 0.5, 500, rtol=1e-3) for eauc in EAUCS]
    high_dose = truth.with_noise(min(noises) / np.sqrt(10))
    for noise in noises:
        yield np.mean([trial(truth.with_noise(noise), high_dose, rng) for _ in range(trials)], axis=0)


def rows(trials: int) -> Iterator[list[str]]:
    rng, phantoms = np.random.default_rng(5), load_phantoms()
    for task, (phantom, paper_conventional, paper_proposed, target) in TASKS.items():
        truth = rod_truth(phantoms[phantom], IMAGING, Placement())
        parts = {task: truth}
        if task == "Detection":
            rods = enumerate(phantoms[phantom].modules[0].rods)
            parts = {f"{task}, {rod.name}": Truth(truth.signals[[n]], truth.covariances[[n]]) for n, rod in rods}
        for name, part in parts.items():
            for baseline, conventional, proposed in series(part, trials, rng):
                met = "met" if proposed >= target * baseline and proposed > conventional else "**missed**"
                ratios = f"{conventional / baseline:.1%}", paper_conventional, f"{proposed / baseline:.1%}"
                yield [name, f"{baseline:.3f}", *ratios, paper_proposed, f"{target:.0%}, {met}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    header = ["Task", "Baseline AUC or EAUC", "Conventional", "Paper", "HL-CHO or HL-CSLO", "Paper", "Target"]
    print_table(header, rows(parser.parse_args().trials))
