import io
import json
from dataclasses import replace
from datetime import timedelta
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace as changed
from pypdf import PdfReader

from qadaemon.analysis.acceptance.sides import Side
from qadaemon.analysis.acceptance.study import compare_sides, plan_study
from qadaemon.cli import main
from qadaemon.dicom.write import write_session
from qadaemon.errors import InputError
from qadaemon.service.files.acceptance import acceptance_pdf
from qadaemon.service.history.events import list_events
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.noise import simulate_noise
from qadaemon.simulation.reconstruct import smoothed
from qadaemon.simulation.scan import noise_free, session_of, slice_positions_mm
from qadaemon.simulation.setup import Console, Imaging
from tests.monitoring.results import Clinic, result

PHANTOMS = load_phantoms()
MITA = PHANTOMS["mita-cct183"]
IMAGING = Imaging(fov_mm=160, matrix=192, thickness_mm=0.625, noise_sd_hu=18)
Z_MM = slice_positions_mm(10, 0.625)
SCANS = 6


@cache
def noise(seed):
    rng = np.random.default_rng(seed)
    return np.array([simulate_noise(IMAGING, Z_MM, rng) for _ in range(SCANS)])


def rods(*contrasts):
    module = MITA.modules[0]
    faded = tuple(
        changed(rod, contrast_hu=rod.contrast_hu * kept) for rod, kept in zip(module.rods, contrasts, strict=True)
    )
    return noise_free(changed(MITA, modules=(changed(module, rods=faded),)), IMAGING, Z_MM)


WHOLE = rods(1, 1, 1, 1)
PAIRED = 0.9 * noise(1) + 0.19**0.5 * noise(2)


def session(scans_hu, dose=1.0, imaging=IMAGING, **console):
    start = Console().acquired_at + timedelta(hours=dose)
    return session_of(scans_hu, imaging, Z_MM, Console(tube_current_ma=200 * dose, acquired_at=start, **console))


BEFORE = session(WHOLE + noise(1))


def compared(*after, before=(BEFORE,), margin=10):
    sides = Side(name="BEFORE", sessions=before), Side(name="AFTER", sessions=after)
    return compare_sides(*sides, PHANTOMS, margin_percent=margin)


def test_a_true_saving_is_found_from_the_command_line_whatever_the_order_of_the_scans(tmp_path, capsys):
    write_session(BEFORE, tmp_path / "before")
    write_session(session((WHOLE + PAIRED * 0.7**0.5)[::-1], algorithm="NEW"), tmp_path / "after")
    write_session(session(WHOLE + noise(3)[:4] / 4, dose=16), tmp_path / "reference")
    paths = [str(tmp_path / name) for name in ("before", "after", "reference", "report.pdf")]

    status = main(["compare", *paths[:2], "--reference-before", paths[2], "--pdf", paths[3], "--json"])

    record = json.loads(capsys.readouterr().out)
    saving = record["dose_reduction_percent"]
    assert (status, record["verdict"], record["paired"], saving["method"]) == (0, "better", True, "square-root")
    assert saving["low"] < 30 < saving["high"] < saving["low"] + 12
    methods = [{each["method"] for each in record[side][0]["measurements"]} for side in ("before", "after")]
    assert ["hl-cho" in each for each in methods] == [True, False]
    assert "predicted" not in methods[0]
    (noise_sd,) = (each for each in record["differences"] if each["metric"] == "noise_sd")
    assert noise_sd["after"] / noise_sd["before"] == pytest.approx(0.7**0.5, rel=0.01)
    text = " ".join(page.extract_text() for page in PdfReader(paths[3]).pages)
    assert all(words in text for words in ("Better", "Dose reduction", "Holm", "Signature"))


def test_the_command_accepts_a_worse_upgrade_only_with_a_reason_and_only_once(tmp_path, capsys, monkeypatch):
    clinic, worse = Clinic(tmp_path), compared(session(WHOLE + 1.5 * noise(1)))
    clinic.record(result(scanner=BEFORE.scanner))
    monkeypatch.setattr("qadaemon.service.history.acceptance.compare_stored", lambda *sides, **margin: worse)
    accept = ["compare", "1", "2", "--data", str(tmp_path), "--accept"]

    statuses = [main([*accept, *more]) for more in ([], ["--reason", "Faster", "--by", "kim"], ["--reason", "Again"])]

    [event] = list_events(clinic.site, "Simulated CT 1")
    assert (statuses, event.actor, "test: worse" in event.text) == ([1, 0, 1], "kim", True)
    assert "accepted already, as event 1" in capsys.readouterr().err


def test_smoothing_is_not_better():
    comparison = compared(session([smoothed(hu, pixel_mm=160 / 192, sd_mm=0.6) for hu in WHOLE + noise(1)]))

    assert comparison.verdict == "non-inferior"
    assert comparison.ratio.value == pytest.approx(1, abs=0.03)


def test_smoothing_along_z_is_a_thicker_slice_and_not_better():
    comparison = compared(session(WHOLE + (noise(1) + np.roll(noise(1), 1, axis=1)) / 2))

    assert comparison.ratio.value == pytest.approx(2**0.5, rel=0.1)
    assert (comparison.verdict, comparison.dose_reduction) == ("inconclusive", None)
    assert "averages along z" in comparison.reason


@pytest.mark.parametrize(("kept", "lost"), [((0.45,) * 4, 4), ((0.2, 1, 1, 1), 1), ((0, 0, 0, 0), 4)])
def test_a_denoiser_that_fades_rods_is_worse(kept, lost):
    comparison = compared(session(rods(*kept) + 0.6 * PAIRED))

    assert comparison.verdict == "worse"
    assert 1 <= sum(rod.worse for rod in comparison.rods) <= lost
    assert comparison.rods[0].worse


def test_too_little_evidence_is_no_pass_and_says_how_many_more_scans():
    # Mirrored in z, the same slices make scans that are not paired yet differ in d′ by a known 3%.
    comparison = compared(session(WHOLE + noise(1)[:2, ::-1] / 0.97), before=[session(WHOLE + noise(1)[:2])])

    assert (comparison.verdict, comparison.paired) == ("inconclusive", False)
    assert f"About {comparison.more_scans} more scans" in comparison.reason
    needed = plan_study(margin_percent=100 * (1 - 0.9 / 0.97), auc=0.93).unpaired
    assert comparison.more_scans + 2 == pytest.approx(needed, rel=0.5)


def test_several_doses_are_interpolated_and_extrapolation_is_named():
    full = session(WHOLE + PAIRED * 0.5**0.5)

    within = compared(session(WHOLE + noise(3) * (0.5 / 0.25) ** 0.5, dose=0.25), full)
    beyond = compared(session(WHOLE + noise(3) * (0.5 / 2) ** 0.5, dose=2), full)

    assert (within.dose_reduction.method, beyond.dose_reduction.method) == ("interpolated", "extrapolated")
    for comparison in (within, beyond):
        assert comparison.dose_reduction.percent.value == pytest.approx(50, abs=7)
    assert "Extrapolated" in PdfReader(io.BytesIO(acceptance_pdf(beyond))).pages[0].extract_text()


def test_water_gives_the_fourier_dprime_and_no_verdict():
    imaging = replace(IMAGING, fov_mm=230)
    water_hu = noise_free(PHANTOMS["water"], imaging, Z_MM)
    before, after = (session(water_hu + level * noise(1)[:1], imaging=imaging) for level in (0.4, 0.2))

    comparison = compared(after, before=[before])

    assert (comparison.verdict, comparison.dose_reduction) == ("inconclusive", None)
    assert "cannot show" in comparison.reason
    (npw,) = (each for each in comparison.differences if (each.target, each.method) == ("5mm_10HU", "npw"))
    assert npw.after / npw.before == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (
            lambda: [session(WHOLE + noise(2), imaging=replace(IMAGING, thickness_mm=0.5))],
            "thickness 0.5 mm, not 0.625",
        ),
        (lambda: [session(rods(0, 0, 0, 0) + noise(2))], "phantoms differ"),
        (lambda: [session(WHOLE + noise(2)[:1])], "Too few scans: 1"),
        (lambda: [session(WHOLE + noise(2), dose=2)], "higher dose"),
        (lambda: [BEFORE, session(WHOLE + noise(2), dose=0.5, kernel="BONE")], "kernel BONE, not STANDARD"),
        (list, "AFTER holds no axial CT images"),
    ],
)
def test_mismatched_input_is_named_and_gets_no_verdict(after, words):
    with pytest.raises(InputError, match=words):
        compared(*after())


def test_the_plan_follows_the_textbook_sample_size():
    # Two groups, one-sided 5%, 90% power; each scan gives 40 responses, and d′ is 1.81.
    textbook = 2 * (1.645 + 1.282) ** 2 / (40 * 1.812**2 * np.log(0.9) ** 2)

    plan = plan_study(margin_percent=10, auc=0.9)

    assert textbook < plan.unpaired < 1.3 * textbook
    assert plan.paired == 2
    with pytest.raises(InputError, match="percentage"):
        plan_study(margin_percent=0.1)
