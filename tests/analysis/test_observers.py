from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.rod_trials import MITA, PHANTOMS, RODS
from benchmarks.rod_truth import rod_truth
from qadaemon.analysis.rods.observation import observe_rods
from qadaemon.analysis.rods.observers import measure_observers
from qadaemon.analysis.rods.reference import prepare_reference
from qadaemon.analysis.session import analyze_session, scenes_of
from qadaemon.errors import InputError, NotMeasurableError
from qadaemon.model.images import Images
from qadaemon.model.pose import Pose
from qadaemon.model.reference import PastGain
from qadaemon.model.results import Findings
from qadaemon.service.files.analyze import analyze
from qadaemon.simulation.scan import noise_free, slice_positions_mm
from qadaemon.simulation.setup import Placement
from tests.analysis.rod_scans import ROUTINE, USUAL, altered, reference, scan


def scene_of(session, *references):
    (scene,) = scenes_of(session, PHANTOMS, references=references)
    return scene


def measured(session, *references):
    return measure_observers(scene_of(session, *references), Findings())


def figures(found, metric, method):
    return [each for each in found.measurements if (each.metric, each.method) == (metric, method)]


def reasons(found):
    return " ".join(each.reason for each in found.not_measured)


def assert_near(measurements, truths):
    """Each within 3.5 of its own standard errors, and all together within 3.5 of theirs."""
    misses = [(m.value - truth) / ((m.high - m.low) / 3.92) for m, truth in zip(measurements, truths, strict=True)]
    assert np.abs(misses).max() < 3.5
    assert abs(np.sum(misses)) < 3.5 * np.sqrt(len(misses))


@cache
def usual_scene():
    return scene_of(scan(), reference())


@cache
def usual():
    return measure_observers(usual_scene(), Findings())


def test_ten_scans_and_a_reference_give_every_method_near_the_truth():
    found, truth = usual(), rod_truth(MITA, ROUTINE, USUAL)

    for method in ("pooled", "predicted", "hl-cho"):
        assert [each.target for each in figures(found, "auc", method)] == RODS
        assert_near(figures(found, "auc", method), truth.aucs)
        assert_near(figures(found, "dprime", method), truth.dprimes)
    assert_near(figures(found, "eauc", "pooled"), [truth.eauc()])
    assert_near(figures(found, "eauc", "hl-cslo"), [truth.eauc()])
    assert_near(figures(found, "signal_gain", "pooled")[1:], [1] * 4)
    assert_near(figures(found, "ttf50", "rod-fit"), [ROUTINE.blur_ttf50_per_mm])
    assert sum(m.value for m in figures(found, "auc", "cho")) < sum(m.value for m in figures(found, "auc", "hl-cho"))
    assert all(each.trended and each.low < each.value < each.high for each in found.measurements)
    assert (found.not_measured, found.notes) == ((), ())


def test_each_curve_encloses_its_area():
    curves = [curve for curve in usual().curves if curve.kind in ("roc", "eroc")]

    assert len(curves) == 10
    for curve in curves:
        rows = figures(usual(), "auc" if curve.kind == "roc" else "eauc", curve.method)
        area = next(each.value for each in rows if each.target == curve.target)
        assert np.trapezoid(curve.y, curve.x) == pytest.approx(area, abs=0.02)


def test_the_same_images_give_the_same_numbers():
    assert measured(scan(), reference()).measurements == usual().measurements


def test_another_pose_and_a_tilt_give_the_same_result():
    placement = Placement(pose=Pose(x_mm=-12, y_mm=9, roll_deg=200, mirrored=True), tilt_deg=2)

    found, truth = measured(scan(placement=placement, seed=1), reference()), rod_truth(MITA, ROUTINE, placement)

    assert_near(figures(found, "dprime", "pooled"), truth.dprimes)
    assert_near(figures(found, "dprime", "predicted"), truth.dprimes)


@pytest.mark.parametrize("pattern", [{"cupping_hu": 6}, {"rings": ((40.0, 2.0, 6.0),)}])
def test_with_no_rods_a_fixed_pattern_scores_one_half_even_in_a_forced_pose(pattern):
    imaging, placement = replace(ROUTINE, **pattern), Placement(pose=Pose(roll_deg=12))
    (water,) = scene_of(scan(PHANTOMS["water"], imaging, placement=placement, seed=2)).sections
    forced = replace(usual_scene(), sections=(replace(water, module=MITA.modules[0], pose=placement.pose),))

    found = measure_observers(forced, Findings())

    for method in ("pooled", "hl-cho", "cho"):
        assert_near(figures(found, "auc", method), [0.5] * 4)
    assert not figures(found, "auc", "predicted")
    assert "guessing" in " ".join(found.notes)


def test_a_ring_through_the_rods_changes_nothing():
    found = measured(scan(imaging=replace(ROUTINE, rings=((40.0, 2.0, 6.0),), cupping_hu=6)), reference())

    # The noise is that of the usual scans.
    for ringed, clean in zip(figures(found, "dprime", "pooled"), figures(usual(), "dprime", "pooled"), strict=True):
        assert ringed.value == pytest.approx(clean.value, abs=0.03)


@pytest.mark.parametrize(
    ("phantom", "imaging"), [(altered(MITA, gain=0.7), ROUTINE), (MITA, replace(ROUTINE, blur_ttf50_per_mm=0.15))]
)
def test_faded_or_blurred_rods_lower_pooled_and_withhold_predicted(phantom, imaging):
    found = measured(scan(phantom, imaging, seed=3), reference())

    assert_near(figures(found, "dprime", "pooled"), rod_truth(phantom, imaging, USUAL).dprimes)
    assert figures(found, "signal_gain", "pooled")[0].high < 0.9
    assert not figures(found, "auc", "predicted")
    assert "predicted is withheld: the signal of the rods today" in reasons(found)


def test_a_loss_too_small_for_one_scan_shows_over_recent_sessions():
    scene = scene_of(scan(scans=1, seed=4), reference())
    alone = measure_observers(scene, Findings())
    gain = figures(alone, "signal_gain", "pooled")[0]

    def after(value):
        past = PastGain(
            target="all", value=value, low=value - gain.value + gain.low, high=value - gain.value + gain.high
        )
        return measure_observers(replace(scene, reference=replace(reference(), recent_gains=(past,) * 10)), Findings())

    assert_near(figures(alone, "dprime", "predicted"), rod_truth(MITA, ROUTINE, USUAL).dprimes)
    assert f"{gain.value:.0%}" in figures(alone, "auc", "predicted")[0].note
    assert len(figures(after(1.0), "auc", "predicted")) == 4
    assert not figures(after(0.85), "auc", "predicted")
    assert "over the last 11 sessions" in reasons(after(0.85))


@pytest.mark.parametrize(
    ("change", "reason"), [({"software": "0.9"}, "0.9 to 1.0"), ({"outdated": "New tube"}, "tube")]
)
def test_predicted_waits_for_a_new_reference_after_a_change_to_the_scanner(change, reason):
    found = measured(scan(scans=1), replace(reference(), **change))

    assert figures(found, "auc", "pooled")
    assert not figures(found, "auc", "predicted")
    assert reason in reasons(found)


def test_a_noisy_session_is_refused_as_a_reference():
    with pytest.raises(NotMeasurableError, match=r"too noisy.*Scan 40 or more images"):
        prepare_reference(scene_of(scan(scans=2, role="reference")))


@pytest.mark.parametrize("fault", ["too noisy", "kernel BONE, not STANDARD", "no high-dose reference"])
def test_without_a_fitting_reference_pooled_runs_from_nominal_rods_and_says_what_to_scan(fault):
    scene, other = usual_scene(), replace(reference(), protocol=replace(reference().protocol, kernel="BONE"))
    unfit = prepare_reference(scene) if fault == "too noisy" else other if "kernel" in fault else None

    found = measure_observers(replace(scene, reference=unfit), Findings())

    assert {each.method for each in found.measurements} == {"pooled", "cho", "cslo", "rod-fit"}
    assert_near(figures(found, "dprime", "pooled"), rod_truth(MITA, ROUTINE, USUAL).dprimes)
    assert "nominal rod blurred by the TTF measured" in figures(found, "auc", "pooled")[0].note
    assert fault in found.notes[0]
    assert "Scan 40 or more images" in found.notes[0]


@pytest.mark.parametrize(("noise_sd_hu", "scans", "word"), [(10, 1, "saturates"), (170, 10, "guessing")])
def test_a_task_too_easy_or_too_hard_is_named_with_the_dose_that_would_suit(noise_sd_hu, scans, word):
    imaging = replace(ROUTINE, noise_sd_hu=noise_sd_hu)
    # Rods this faint cannot be found, so the pose is handed over.
    images = [image for volume in scan(imaging=imaging, scans=scans).scans for image in volume.hu]
    section = usual_scene().sections[0]
    first = {name: getattr(section, name)[: len(images)] for name in ("scan", "z_mm", "centres_mm")}
    scene = replace(usual_scene(), reference=None, sections=(replace(section, hu=Images(images), **first),))

    note = figures(measure_observers(scene, Findings()), "auc", "pooled")[0].note

    assert word in note
    suitable = (1.466 / rod_truth(MITA, imaging, USUAL).dprimes[0]) ** 2
    assert float(note.split("about ")[1].split()[0]) == pytest.approx(suitable, rel=0.4)


def test_fewer_pairs_than_the_protocol_are_flagged_or_refused():
    short, few = (measured(scan(scans=scans), reference()) for scans in (4, 3))

    assert {(m.trended, m.note) for m in figures(short, "auc", "hl-cho")} == {
        (False, "Short of the protocol: 40 of 100 pairs.")
    }
    assert not figures(few, "auc", "hl-cho")
    assert "These scans hold 30" in reasons(few)


def test_overlapping_slices_widen_the_interval_as_their_correlation_demands():
    found = measured(scan(z_mm=slice_positions_mm(10, 0.625 / 2), seed=5), reference())

    wide, plain = (figures(each, "dprime", "pooled")[0] for each in (found, usual()))
    assert (wide.high - wide.low) / (plain.high - plain.low) == pytest.approx(np.sqrt(1.9), rel=0.06)


def test_a_uniform_section_supplies_the_partners():
    z_mm = np.concatenate([slice_positions_mm(10, 0.625), slice_positions_mm(10, 0.625, 40)])

    found = measured(scan(z_mm=z_mm, scans=4, seed=6), reference())

    places = {module: {(roi.x, roi.y) for name, roi in found.rois if name == module} for module in ("rods", "uniform")}
    assert places["rods"] == places["uniform"]
    assert_near(figures(found, "dprime", "hl-cho"), rod_truth(MITA, ROUTINE, USUAL).dprimes)


@pytest.mark.parametrize(("channels", "least"), [("dog", 0.9), ("laguerre-gauss", 0.93), ("gabor", 0.88)])
def test_in_white_noise_each_channel_set_comes_close_to_the_ideal_observer(channels, least):
    imaging = replace(ROUTINE, nps_shape=((0, 1), (9, 1)), noise_falloff=0, cupping_hu=0, noise_sd_hu=12)
    image_hu = noise_free(MITA, imaging, np.zeros(1), USUAL)[0]
    scene = scene_of(scan(imaging=imaging, scans=4))

    for rod in observe_rods(scene, channels=channels).rods:
        near = imaging.grid.radii_mm(*USUAL.pose.image_from_phantom(np.array(rod.rod.xy_mm))) < 10
        ideal = np.linalg.norm(image_hu[near]) / 12
        assert least < rod.figures.predicted.value / ideal < 1.04
        assert rod.figures.pooled.value == pytest.approx(
            rod.figures.predicted.value, abs=3.5 * rod.figures.pooled.error
        )


def test_unknown_channels_are_refused():
    with pytest.raises(InputError, match="laguerre-gauss"):
        observe_rods(usual_scene(), channels="lg")


def test_images_with_no_noise_are_said_to_have_none():
    (result,) = analyze_session(scan(imaging=replace(ROUTINE, noise_sd_hu=0), scans=2), PHANTOMS)

    assert result.phantom == "mita"
    assert "no noise" in reasons(result)


def test_xcist_scans_give_the_figures_of_fifty_scans(outside_data):
    routine, high_dose = (outside_data / f"mita-xcist-{name}.zip" for name in ("routine", "reference"))

    (result,) = analyze([routine], reference=high_dose).results

    for method, tolerance in (("pooled", 0.025), ("predicted", 0.025), ("hl-cho", 0.05)):
        values = [each.value for each in figures(result, "auc", method)]
        assert values == pytest.approx([0.950, 0.959, 0.975, 0.969], abs=tolerance)
