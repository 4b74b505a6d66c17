"""What is recognised and measured in the real scans of ../shared/data, beside the values that other programs give."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.table import print_table
from qadaemon.model.results import SessionResult
from qadaemon.service.files.analyze import analyze

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
EXPECTED = {
    "water-ge": "water",
    "ge-qa": "ge-qa, water",
    "catphan504-cbct": "catphan-504",
    "catphan700-siemens": "catphan-700",
    "mercury-siemens": "mercury-4",
    "skull-philips": "None",
    "transfer-syntaxes": "None",
}
CATPHAN_HU = {
    "air": -995,
    "pmp": -191.5,
    "ldpe": -100,
    "polystyrene": -42,
    "acrylic": 114,
    "delrin": 336,
    "teflon": 990,
}
MERCURY_HU = {"bone": 806, "polystyrene": -20, "iodine": 194, "air": -1027, "water": 3}
_OUTSIDE = (
    # The set, metric and target; the outside value; how near ours should be.
    ("water-ge", "ct_number", "water", 0.6, 3),
    ("water-ge", "noise_sd", "background", 6.6, 0.1),
    ("ge-qa", "noise_sd", "background", 4.6, 0.1),
    *(("catphan504-cbct", "ct_number", name, hu, 3) for name, hu in CATPHAN_HU.items()),
    ("catphan504-cbct", "slice_width", "ramps", 2.15, 0.3),
    ("catphan504-cbct", "distance", "pins", 49.91, 0.2),
    *(("mercury-siemens", "ct_number", name, hu, 3) for name, hu in MERCURY_HU.items()),
)


def recognition_rows(results: dict[str, tuple[SessionResult, ...]]) -> Iterator[tuple[str, ...]]:
    for name, expected in EXPECTED.items():
        rings = [m for result in results[name] for m in result.measurements if m.metric == "ring_amplitude"]
        worst = max(rings, key=lambda ring: ring.value, default=None)
        ring = "" if worst is None else f"{worst.value:.0f} HU. {worst.note}" if worst.value else "none"
        yield name, ", ".join(sorted({str(result.phantom) for result in results[name]})), expected, ring


def value_rows(results: dict[str, tuple[SessionResult, ...]]) -> Iterator[tuple[object, ...]]:
    for name, metric, target, outside, tolerance in _OUTSIDE:
        ours = next(
            m for result in results[name] for m in result.measurements if (m.metric, m.target) == (metric, target)
        )
        interval = "" if ours.low is None else f" ({ours.low:.2f} to {ours.high:.2f})"
        met = "yes" if abs(ours.value - outside) <= tolerance else "no"
        yield name, f"{metric} {target}", f"{ours.value:.2f}{interval}", outside, f"±{tolerance} {ours.unit}", met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    folder = parser.parse_args().data
    results = {name: analyze(folder / f"{name}.zip").results for name in EXPECTED}
    print_table(("Set", "Recognised as", "Expected", "Rings"), recognition_rows(results))
    print_table(("Set", "Figure", "qadaemon (95% interval)", "Outside", "Target", "Met"), value_rows(results))


if __name__ == "__main__":
    main()
