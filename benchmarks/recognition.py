"""Recognition and registration over random phantoms, poses, doses, kernels, fields and coverage.

A case counts when what sets its slices apart from a plain cylinder reaches a combined d′ of 8. Below that the family,
water or no answer is right. A wrong model is wrong in every case.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from benchmarks.table import print_table
from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Block, Insert, Module, Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.scene import Scene
from qadaemon.model.session import Session
from qadaemon.registration.recognition import recognise
from qadaemon.settings.phantoms import load_phantoms
from qadaemon.simulation.noise import simulate_noise
from qadaemon.simulation.paint import paint, phantom_slices_mm
from qadaemon.simulation.scan import noise_free, session_of
from qadaemon.simulation.setup import Imaging, Placement

_MOST_SLICES = 36
_FIELDS = (0.9, 1.6)
_HEADER = ("Figure", "Cases", "Result", "Target")


@dataclass(frozen=True)
class Case:
    phantom: Phantom
    known: bool
    imaging: Imaging
    placement: Placement
    z_mm: Floats
    whole: bool
    dprime: float
    session: Session


def random_case(number: int, phantoms: Mapping[str, Phantom], fields: Sequence[float] = _FIELDS) -> Case:
    """Every sixth case is no phantom of ours. The QRM phantoms are known only through a reference, and left out."""
    rng = np.random.default_rng(number)
    ours = [phantom for name, phantom in sorted(phantoms.items()) if not name.startswith("qrm")]
    phantom = _stranger(rng, phantoms) if number % 6 == 5 else ours[rng.integers(len(ours))]
    if phantom.other_diameters_mm:
        phantom = structs.replace(phantom, diameter_mm=rng.choice([260, *phantom.other_diameters_mm]).item())
    diameter_mm = phantom.diameter_mm or (rng.uniform(160, 320) if phantom.id == "water" else 200)
    offset_mm, bearing = 20 * np.sqrt(rng.random()), rng.uniform(0, 2 * np.pi)
    pose = Pose(
        x_mm=offset_mm * np.cos(bearing),
        y_mm=offset_mm * np.sin(bearing),
        roll_deg=rng.uniform(-180, 180),
        mirrored=rng.random() < 0.5,
    )
    placement = Placement(
        pose=pose,
        tilt_deg=rng.uniform(-2, 2) * (rng.random() < 0.3),
        diameter_mm=diameter_mm,
        wall_mm=rng.choice([0, 4, 6, 10]) if phantom.id == "water" else 0,
        couch=rng.random() < 0.5,
    )
    sharpness = rng.random()
    imaging = Imaging(
        fov_mm=diameter_mm * rng.uniform(*fields),
        matrix=int(rng.choice([320, 320, 512])),
        thickness_mm=rng.choice([1.25, 2.5, 5.0]),
        noise_sd_hu=3 * (100 / 3) ** rng.random(),
        nps_peak_per_mm=0.15 + 0.3 * sharpness,
        blur_ttf50_per_mm=0.28 + 0.4 * sharpness,
        sharpening=0.8 * (sharpness > 0.7),
        cupping_hu=rng.uniform(0, 5),
        noise_falloff=rng.uniform(0, 0.25),
        padded=rng.random() < 0.5,
    )
    z_mm = phantom_slices_mm(phantom, imaging.thickness_mm) * (-1 if pose.mirrored else 1)
    whole = rng.random() < 0.3
    if whole:
        every = -(-len(z_mm) // _MOST_SLICES)
        z_mm = z_mm[np.rint(z_mm / imaging.thickness_mm) % every == 0]
    else:
        count = min(rng.choice([1, 3, 8, 16]), len(z_mm))
        z_mm = z_mm[(first := rng.integers(len(z_mm) - count + 1)) : first + count]
    z_mm = np.sort(z_mm)
    clean_hu = noise_free(phantom, imaging, z_mm, placement)
    session = session_of([clean_hu + simulate_noise(imaging, z_mm, rng)], imaging, z_mm)
    dprime = np.inf if phantom.id == "water" else _dprime(phantom, imaging, placement, z_mm)
    return Case(phantom, number % 6 != 5, imaging, placement, z_mm, whole, dprime, session)


def _stranger(rng: np.random.Generator, phantoms: Mapping[str, Phantom]) -> Phantom:
    """A plastic cylinder, one with unknown inserts, a known module with its inserts swapped about, or a head."""
    kind, diameter_mm = rng.integers(4), rng.uniform(160, 260)
    if kind == 0:
        module = Module(name="plastic", background_hu=rng.choice([-100, 60, 120, 350]).item())
    elif kind == 1:
        radius_mm, size_mm, count = rng.uniform(30, 60), rng.uniform(12, 28), rng.integers(2, 7)
        inserts = tuple(
            Insert(material="?", hu=hu, diameter_mm=size_mm, radius_mm=radius_mm, angle_deg=360 * k / count)
            for k, hu in enumerate(rng.choice([-1000, -200, 340, 900], count, replace=count > 4).tolist())
        )
        module, diameter_mm = Module(name="inserts", inserts=inserts), 200
    elif kind == 2:
        module, diameter_mm = phantoms[rng.choice(["acr-464", "catphan-604", "catphan-700"])].modules[0], 200
        solid = sorted((insert for insert in module.inserts if insert.hu), key=lambda insert: insert.hu)
        swapped = (structs.replace(solid[0], hu=solid[1].hu + 400), *solid[1:-1], structs.replace(solid[-1], hu=-1000))
        module = structs.replace(module, inserts=swapped, z_mm=None)
    else:
        sinus = Block(
            radius_mm=45, angle_deg=270, direction_deg=0, length_mm=25, width_mm=12, hu=rng.choice([-1000, 900]).item()
        )
        module = Module(name="head", background_hu=30, core_mm=diameter_mm - 14, housing_hu=1000, blocks=(sinus,))
    return Phantom(id="stranger", name="Stranger", diameter_mm=diameter_mm, modules=(module,))


def _dprime(phantom: Phantom, imaging: Imaging, placement: Placement, z_mm: Floats) -> float:
    """Of the objects whose places are defined, in noise whose power is nowhere under a third of its peak."""
    coarse = Imaging(fov_mm=imaging.fov_mm, matrix=192, thickness_mm=imaging.thickness_mm)
    bare = [
        Module(
            name=m.name,
            z_mm=m.z_mm,
            length_mm=m.length_mm,
            background_hu=m.background_hu,
            core_mm=m.core_mm,
            housing_hu=m.housing_hu,
        )
        for m in phantom.modules
    ]
    placed = [structs.replace(m, rods=tuple(rod for rod in m.rods if rod.xy_mm)) for m in phantom.modules]
    level = Placement(pose=placement.pose, diameter_mm=placement.diameter_mm)
    shown, plain = (
        paint(each, coarse, level, z_mm, 0.8)
        for each in (structs.replace(phantom, modules=tuple(modules)) for modules in (placed, bare))
    )
    axis = np.fft.fftfreq(coarse.matrix, coarse.grid.dx_mm)
    nps = imaging.nps_hu2_mm2(np.hypot(axis, axis[:, None]))
    spectra = np.fft.fft2((shown - plain) * (coarse.grid.radii_mm(0, 0) < imaging.fov_mm / 2)) * coarse.grid.dx_mm**2
    return float(np.sqrt((np.abs(spectra) ** 2 / np.maximum(nps, nps.max() / 3)).sum()) / imaging.fov_mm)


def verdict(case: Case, answer: str | None) -> str:
    """One of model, family, none (also water, for another phantom) and wrong."""
    if answer is None or (answer == "water" and case.known and case.phantom.id != "water"):
        return "none"
    return {case.phantom.id: "model", case.phantom.family: "family"}.get(answer, "wrong")


def pose_errors(case: Case, scene: Scene) -> tuple[float | None, float | None]:
    """Of the centre in mm and the roll in degrees, where the images show them: by an outline, or by dense objects."""
    section, truth = scene.sections[0], case.placement.pose
    module = section.module
    dense = module.inserts or module.bars
    if not (dense or section.diameter_mm):
        return None, None
    y_mm = truth.y_mm + section.z_mm.mean() * np.tan(np.radians(case.placement.tilt_deg))
    centre_mm = float(np.hypot(section.pose.x_mm - truth.x_mm, section.pose.y_mm - y_mm))
    if not dense:
        return centre_mm, None
    # A family's models differ by half a turn, so compare where the same object is put.
    own = next(each for each in case.phantom.modules if each.name == module.name.split(",")[0])
    ours, theirs = (
        pose.image_from_phantom(np.array((each.inserts or each.bars)[0].xy_mm)) - (pose.x_mm, pose.y_mm)
        for pose, each in ((section.pose, module), (truth, own))
    )
    return centre_mm, abs(float(np.angle(complex(*ours) / complex(*theirs), deg=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=900)
    parser.add_argument("--first", type=int, default=0, help="the first case's seed")
    parser.add_argument("--fields", type=float, nargs=2, default=_FIELDS, help="their range, in phantom diameters")
    parser.add_argument("--strangers", action="store_true", help="only the non-phantoms among those cases")
    args, phantoms = parser.parse_args(), load_phantoms()
    counted, faint, strangers, whole, centres_mm, rolls_deg = [], [], [], [], [], []
    rescans = 0
    for number in range(args.first, args.first + args.trials):
        if args.strangers and number % 6 != 5:
            continue
        case = random_case(number, phantoms, args.fields)
        [found] = recognise(case.session, phantoms, (), None)
        scene = found.scene
        answer = scene.phantom.id if scene else found.expected
        outcome, rescans = verdict(case, answer), rescans + bool(found.rescan and case.dprime >= 8)
        (strangers if not case.known else counted if case.dprime >= 8 else faint).append(outcome)
        if case.known and case.whole and case.phantom.family == "catphan":
            whole.append(outcome)
        centre_mm, roll_deg = pose_errors(case, scene) if scene and outcome != "wrong" else (None, None)
        centres_mm += [centre_mm] if centre_mm is not None else []
        rolls_deg += [roll_deg] if roll_deg is not None else []
        missed = outcome == "none" and case.known and case.dprime >= 8
        if missed or outcome == "wrong" or (centre_mm or 0) > 0.2 or (roll_deg or 0) > 0.3:
            print(
                f"Case {number}: {case.phantom.id}, z {case.z_mm[0]:g} to {case.z_mm[-1]:g}, "
                f"field {case.imaging.fov_mm:.0f} mm, noise {case.imaging.noise_sd_hu:.0f} HU, "
                f"d′ {case.dprime:.0f}: {answer}, "
                f"off by {centre_mm or 0:.2f} mm, {roll_deg or 0:.2f}°",
                flush=True,
            )
    accepted = ("Non-phantoms accepted", len(strangers), strangers.count("wrong"), "0")
    if args.strangers:
        print_table(_HEADER, [accepted])
        return
    recognised = len(counted) - counted.count("none") - counted.count("wrong")
    print_table(
        _HEADER,
        [
            ("Recognised, d′ of 8 or more", len(counted), f"{recognised / len(counted):.1%}", "99%"),
            ("… as the family only", len(counted), counted.count("family"), ""),
            ("… and sent for a rescan, as across a module's face", len(counted), rescans, ""),
            ("Whole Catphans named by model", len(whole), whole.count("model"), ""),
            ("Wrong model, any d′", len(counted + faint), (counted + faint).count("wrong"), "0"),
            accepted,
            *(
                (
                    f"{name}: within target; largest error",
                    len(errors),
                    f"{np.mean(np.array(errors) <= limit):.1%}; {max(errors):.2f}{unit}",
                    f"{limit}{unit}",
                )
                for name, errors, limit, unit in (("Centre", centres_mm, 0.2, " mm"), ("Roll", rolls_deg, 0.3, "°"))
            ),
        ],
    )


if __name__ == "__main__":
    main()
