"""How often `compare` gives each verdict, on whole simulated sessions of ten scans of ten slices at an AUC near 0.9."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from benchmarks.rod_trials import MITA, PHANTOMS, imaging_for, random_placement
from benchmarks.table import print_table
from qadaemon.analysis.acceptance.readings import Reading, read_scene
from qadaemon.analysis.acceptance.study import plan_study
from qadaemon.analysis.acceptance.verdict import judge
from qadaemon.analysis.session import scenes_of
from qadaemon.metrics.noninferiority import scans_to_decide, variance_between
from qadaemon.model.arrays import Floats
from qadaemon.model.comparison import Comparison
from qadaemon.simulation.noise import simulate_noise
from qadaemon.simulation.reconstruct import smoothed
from qadaemon.simulation.scan import noise_free, session_of, slice_positions_mm

IMAGING = imaging_for(0.9)
Z_MM = slice_positions_mm(10, IMAGING.thickness_mm)
CORRELATION = 0.9
HALVING_SD_MM = 0.56
TARGETS = {
    "Worse by the margin, paired": "passes ≤ 5%",
    "Worse by the margin, unpaired": "passes ≤ 5%",
    "Unchanged, paired": "passes ≥ 90%",
    "Unchanged, unpaired": "",
    "Saves 30% of the dose, paired": "",
    "Smoothing that halves the noise": "better ≤ 5%",
    "Noise −40%, rod contrast −55%": "worse",
}


def trial(rng: np.random.Generator) -> Iterator[Comparison]:
    """One comparison for each of `TARGETS`, all against one BEFORE."""
    placement = random_placement(rng)
    clean_hu = noise_free(MITA, IMAGING, Z_MM, placement)
    rodless = changed(MITA, modules=tuple(changed(module, rods=()) for module in MITA.modules))
    rods_hu = clean_hu - noise_free(rodless, IMAGING, Z_MM, placement)
    own, other = (np.array([simulate_noise(IMAGING, Z_MM, rng) for _ in range(10)]) for _ in range(2))
    paired = np.float32(CORRELATION) * own + np.float32(np.sqrt(1 - CORRELATION**2)) * other
    before = read(clean_hu + own)
    for after_hu in (
        clean_hu + paired / 0.9,
        clean_hu + other / 0.9,
        clean_hu + paired,
        clean_hu + other,
        clean_hu + paired * 0.7**0.5,
        [smoothed(scan_hu, pixel_mm=IMAGING.grid.dx_mm, sd_mm=HALVING_SD_MM) for scan_hu in clean_hu + own],
        clean_hu - 0.55 * rods_hu + 0.6 * paired,
    ):
        yield judge([before], [read(after_hu)], 10)


def read(scans_hu: Floats | list[Floats]) -> Reading:
    return read_scene(scenes_of(session_of(scans_hu, IMAGING, Z_MM), PHANTOMS)[0], verdict_only=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    rng, found = np.random.default_rng(6), defaultdict(list)
    for _ in range(trials := parser.parse_args().trials):
        for case, comparison in zip(TARGETS, trial(rng), strict=True):
            found[case].append(replace(comparison, pictures=(), before=(), after=(), judged=(), differences=()))
    verdicts = ("better", "non-inferior", "inconclusive", "worse")
    rows = []
    for case, comparisons in found.items():
        counts, ratio = (
            Counter(each.verdict for each in comparisons),
            np.mean([each.ratio.value for each in comparisons]),
        )
        seen_paired = np.mean([each.paired for each in comparisons])
        rows.append(
            (
                case,
                f"{ratio:.3f}",
                f"{seen_paired:.0%}",
                *(f"{counts[v] / trials:.1%}" for v in verdicts),
                TARGETS[case],
            )
        )
    print_table(("AFTER", "Mean d′ ratio", "Seen as paired", *map(str.capitalize, verdicts), "Target"), rows)

    savings = [each.dose_reduction.percent for each in found["Saves 30% of the dose, paired"]]
    plan, noise_hu = plan_study(), simulate_noise(IMAGING, Z_MM, rng)
    kept = smoothed(noise_hu, pixel_mm=IMAGING.grid.dx_mm, sd_mm=HALVING_SD_MM).std() / noise_hu.std()
    rows = [
        ("A 30% saving: mean estimate", f"{np.mean([each.value for each in savings]):.1f}%", ""),
        ("Estimates within 5 points", f"{np.mean([abs(each.value - 30) <= 5 for each in savings]):.1%}", "≥ 90%"),
        ("Intervals that cover it", f"{np.mean([each.low <= 30 <= each.high for each in savings]):.1%}", "92 to 98%"),
        ("Noise left by the smoothing", f"{kept:.0%}", "50%"),
    ]
    for design, planned in (("paired", plan.paired), ("unpaired", plan.unpaired)):
        comparisons = found[f"Unchanged, {design}"]
        observed = np.var([np.log(each.ratio.value) for each in comparisons], ddof=1)
        claimed = np.mean([variance_between(each.ratio) for each in comparisons])
        rows.append((f"SD of the ratio, {design}", f"{observed**0.5:.2%}", f"the bounds assume {claimed**0.5:.2%}"))
        rows.append(
            (
                f"Scans for 90% power, {design}",
                f"{scans_to_decide(10 * observed, 1, 0.9):.1f}",
                f"`plan` says {planned}",
            )
        )
    print_table(("Figure", "Measured", "Target"), rows)


if __name__ == "__main__":
    main()
