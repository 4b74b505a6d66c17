from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qadaemon.model.acquisition import Protocol, Scanner
from qadaemon.model.image import Common, ImageHeader
from qadaemon.model.session import Grid
from qadaemon.sessions.grouping import batches_of, protocol_of, scans_of, without_copies

START = datetime(2026, 3, 2, 7, tzinfo=UTC)
COMMON = Common(
    scanner=Scanner(serial="1"),
    protocol=Protocol(fov_mm=250, matrix=512, thickness_mm=5),
    grid=Grid(rows=512, columns=512, dy_mm=0.5, dx_mm=0.5),
)
LAYOUTS = {
    "a series a scan": lambda scan, row: (f"s{scan}", "1"),
    "one series, numbered": lambda scan, row: ("s", f"{scan}"),
    "one series, unnumbered": lambda scan, row: ("s", "1"),
    "a number a rotation": lambda scan, row: (f"s{scan}", f"{row // 2}"),
    "a series a slice": lambda scan, row: (f"s{scan}.{row}", "1"),
}


def session(
    name="a", *, scans=3, slices=4, layout="a series a scan", minutes=0, ma=200, scan_s=20, slice_s=0.0, step_mm=5
):
    """Headers whose digest names their session, scan and slice."""
    return [
        ImageHeader(
            id=f"{name} {scan} {row}",
            common=COMMON,
            role="routine",
            acquired_at=START + timedelta(minutes=minutes, seconds=scan * scan_s + row * slice_s),
            series_uid=name + LAYOUTS[layout](scan, row)[0],
            acquisition=LAYOUTS[layout](scan, row)[1],
            instance=scan * slices + row,
            z_mm=row * step_mm,
            current_ma=ma,
            digest=f"{name} {scan} {row}",
            encoding="",
        )
        for scan in range(scans)
        for row in range(slices)
    ]


def digests(scans):
    return sorted(sorted(image.digest for image in scan) for scan in scans)


def true_scans(images):
    names = {image.digest.rsplit(" ", 1)[0] for image in images}
    return digests([image for image in images if image.digest.startswith(f"{name} ")] for name in names)


sessions = st.builds(
    dict,
    scans=st.integers(1, 5),
    slices=st.integers(1, 6),
    layout=st.sampled_from(sorted(LAYOUTS)),
    slice_s=st.sampled_from([0, 0.3]),
    step_mm=st.sampled_from([-5, 1, 5]),
)


@given(st.lists(sessions, min_size=1, max_size=3), st.randoms())
def test_any_order_and_duplication_gives_the_true_scans(plans, random):
    truth = [session(f"v{day}", minutes=45 * day, **plan) for day, plan in enumerate(plans)]
    images = [image for each in truth for image in each]
    copied = random.choice(images).series_uid
    images += [replace(i, id=f"copy {i.id}", series_uid="zcopy") for i in images if i.series_uid == copied]
    random.shuffle(images)

    batches = batches_of(images)

    assert sorted(image.id for batch in batches for image in batch) == sorted(image.id for image in images)
    assert [digests(scans_of(without_copies(batch))) for batch in batches] == [true_scans(each) for each in truth]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_repeats_with_one_time_stamp_are_still_told_apart(layout):
    scans = scans_of(session(layout=layout, scan_s=0))

    assert [[image.z_mm for image in scan] for scan in scans] == [[0, 5, 10, 15]] * 3


def test_cine_repeats_of_one_position_after_another_make_whole_scans():
    images = session(layout="one series, unnumbered", scan_s=1, slice_s=10)

    assert [len(scan) for scan in scans_of(images)] == [4, 4, 4]


@pytest.mark.parametrize("layout", ["a series a scan", "one series, numbered"])
def test_repeats_that_start_at_other_positions_are_not_interleaved(layout):
    images = [replace(i, z_mm=i.z_mm + 1.3 * int(i.id.split()[1])) for i in session(layout=layout)]

    assert digests(scans_of(images)) == true_scans(images)


def test_a_missing_slice_leaves_its_own_scan_short():
    images = session(layout="one series, unnumbered")
    del images[1]

    assert digests(scans_of(images)) == true_scans(images)


@pytest.mark.parametrize(("minutes", "count"), [(30, 1), (30.1, 2)])
def test_a_gap_of_over_half_an_hour_ends_a_session(minutes, count):
    assert len(batches_of(session(scans=1) + session("b", scans=1, minutes=minutes))) == count


def test_each_fixed_current_is_a_protocol_but_its_jitter_is_not():
    images = session(ma=200) + session("b", ma=201, minutes=2) + session("c", ma=400, minutes=4)

    batches = batches_of(images)

    assert [(len(batch), protocol_of(scans_of(batch)).tube_current_ma) for batch in batches] == [(24, 200), (12, 400)]


def test_scans_at_another_dose_do_not_bridge_a_gap():
    images = session() + session("b", ma=400, minutes=20) + session("c", minutes=40)

    assert len(batches_of(images)) == 3
