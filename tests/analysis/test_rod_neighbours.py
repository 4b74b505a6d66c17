from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from benchmarks.rod_trials import MITA, PHANTOMS
from benchmarks.rod_truth import rod_truth
from qadaemon.analysis.rods.observation import observe_rods
from qadaemon.analysis.rods.reference import prepare_reference
from qadaemon.analysis.session import scenes_of
from qadaemon.model.pose import Pose
from qadaemon.simulation.scan import slice_positions_mm
from qadaemon.simulation.setup import Imaging, Placement
from tests.analysis.rod_scans import scan

IMAGING = Imaging(fov_mm=220, matrix=320, thickness_mm=2, noise_sd_hu=6, noise_falloff=0.3, cupping_hu=4)
PLACEMENT = Placement(pose=Pose(x_mm=2, y_mm=-3, roll_deg=4))


def dprime_alone(rod):
    alone = structs.replace(MITA, modules=(structs.replace(MITA.modules[0], rods=(rod,)),))
    return rod_truth(alone, IMAGING, PLACEMENT).dprimes[0]


@pytest.mark.parametrize("model", ["acr-464", "catphan-504"])
def test_each_rod_scores_as_it_would_with_no_neighbours(model):
    phantom = PHANTOMS[model]
    module = next(module for module in phantom.modules if module.rods)
    settings = {"placement": PLACEMENT, "z_mm": slice_positions_mm(12, 2, module.z_mm), "scans": 2}
    (clean,) = scenes_of(scan(phantom, replace(IMAGING, noise_sd_hu=2), role="reference", **settings), PHANTOMS)
    (scene,) = scenes_of(scan(phantom, IMAGING, seed=1, **settings), PHANTOMS, references=[prepare_reference(clean)])

    rods = observe_rods(scene).rods

    assert [rod.rod.name for rod in rods] == list(dict.fromkeys(rod.name for rod in module.rods))
    truths = [np.mean([dprime_alone(each) for each in module.rods if each.name == rod.rod.name]) for rod in rods]
    for figures in ([rod.figures.pooled for rod in rods], [rod.figures.predicted for rod in rods]):
        misses = [(figure.value - truth) / figure.error for figure, truth in zip(figures, truths, strict=True)]
        assert np.abs(misses).max() < 3.5
        assert np.mean([figure.value for figure in figures]) == pytest.approx(np.mean(truths), rel=0.04)
    assert all(rod.signal.is_measured for rod in rods)
