"""Channel outputs of the rods, of their signal-absent partners and of the background."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qadaemon.analysis.rods.survey import Site, Survey
from qadaemon.metrics.channel_noise import ChannelNoise, channel_noise
from qadaemon.metrics.channels import Window, roi_grid, shifted, window_at
from qadaemon.model.arrays import Floats, Ints, Mask
from qadaemon.model.images import Images
from qadaemon.model.phantom import Rod
from qadaemon.model.scene import Scene, Section
from qadaemon.model.shading import Shading

PROTOCOL_PAIRS = 100
_BACKGROUND_ROIS = 8000
"""With this many, the covariance gives d′ an error under 1%, far below that from the rods' own noise."""
_SAME_MATERIAL_HU = 3.0
_TILT_STEP_MM = 0.25


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RodSamples:
    """One kind of rod. Rows run over the images, and again for each further rod of the same size and contrast."""

    sites: tuple[Site, ...]
    present: Floats
    """(ROI, channel)."""
    covariances: Floats
    """(1 + sector, channel, channel), at this rod's place."""
    independent: float
    """The effective number of ROIs."""

    @property
    def rod(self) -> Rod:
        return self.sites[0].rod


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Samples:
    """A survey's images, reduced by one set of channels."""

    survey: Survey
    kernels: Floats
    rods: tuple[RodSamples, ...]
    background: Floats
    """(image, window, channel)."""
    noise: ChannelNoise

    def outputs_of(self, patch_hu: Floats) -> Floats:
        """The channel outputs of one centred ROI."""
        return np.asarray(np.tensordot(self.kernels, patch_hu, axes=2))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Pairs:
    """One kind of rod with its signal-absent partners, each shaped (pair, channel)."""

    absent: Floats
    present: Floats
    series: Ints
    """Tells apart the runs of slices, one for each rod and scan."""
    module: str
    partners_mm: Floats


def sample_rods(scene: Scene, survey: Survey, kernels: Floats) -> Samples:
    """Channelise the rods and the background, with the fixed pattern and all other rods taken out."""
    section = survey.section
    windows_mm, windows = survey.background(int(np.clip(_BACKGROUND_ROIS / len(section.hu), 50, 500)))
    background = _background_outputs(survey, windows, kernels)
    places_mm = np.array([site.xy_mm for site in survey.sites])
    apart = _surely_apart(section, scene.session.protocol.thickness_mm)
    noise = channel_noise(background, windows_mm - survey.centre_mm, places_mm - survey.centre_mm, section.scan, apart)
    rods = []
    for name in dict.fromkeys(site.rod.name for site in survey.sites):
        alike = [site.rod.name == name for site in survey.sites]
        sites = tuple(site for site, chosen in zip(survey.sites, alike, strict=True) if chosen)
        present = np.concatenate([_rod_outputs(survey, site, kernels) for site in sites])
        covariances, independent = noise.covariances[:, alike].mean(axis=1), len(present) / noise.inflation
        rods.append(RodSamples(sites=sites, present=present, covariances=covariances, independent=independent))
    return Samples(survey=survey, kernels=kernels, rods=tuple(rods), background=background, noise=noise)


def pair_rods(scene: Scene, samples: Samples) -> list[Pairs]:
    """Give each ROI a partner: the same place in a uniform section of the same material, else the same radius."""
    survey, section = samples.survey, samples.survey.section
    uniform = _uniform_twin(scene, survey)
    source, pattern_hu = uniform or (section, survey.pattern_hu)
    count = min(len(section.hu), len(source.hu))
    images = source.hu.only(slice(count))
    partners_mm = [site.xy_mm for site in survey.sites] if uniform else _turned_places(survey)
    partner_of = dict(zip(survey.sites, partners_mm, strict=True))
    pairs = []
    for rod in samples.rods:
        places_mm = np.array([partner_of[site] for site in rod.sites])
        windows = [survey.window(xy_mm) or site.window for xy_mm, site in zip(places_mm, rod.sites, strict=True)]
        kernels = [_centred(samples.kernels, section, window) for window in windows]
        mask = survey.mask & source.usable
        absent = [_outputs(images, pattern_hu, mask, *each) for each in zip(windows, kernels, strict=True)]
        pairs.append(
            Pairs(
                absent=np.concatenate(absent),
                present=np.concatenate([each[:count] for each in np.split(rod.present, len(rod.sites))]),
                series=(section.scan[:count] * len(rod.sites) + np.arange(len(rod.sites))[:, None]).ravel(),
                module=source.module.name,
                partners_mm=places_mm,
            )
        )
    return pairs


def _outputs(images: Images, pattern_hu: Floats, mask: Mask, window: Window, kernels: Floats) -> Floats:
    """(image, channel), in float64 because the covariance is ill-conditioned."""
    inside = mask[window.rows, window.columns]
    weights = (kernels if inside.all() else kernels * inside).reshape(len(kernels), -1)
    fixed_hu = window.cut(pattern_hu).copy()
    return np.array([weights @ (window.cut(image_hu) - fixed_hu).ravel() for image_hu in images], dtype=float)


def _background_outputs(survey: Survey, windows: list[Window], kernels: Floats) -> Floats:
    """(image, window, channel). An image at a time, so that the overlapping windows are cut from the cache."""
    tops, lefts = np.transpose([(window.rows.start, window.columns.start) for window in windows])
    weights, mask = kernels.reshape(len(kernels), -1).T.astype(np.float32), survey.mask.astype(np.float32)
    cleaned_hu = np.empty_like(mask)
    rois_hu = sliding_window_view(cleaned_hu, kernels.shape[1:])
    outputs = np.empty((len(survey.section.hu), len(windows), len(kernels)))
    for image_hu, image_outputs in zip(survey.section.hu, outputs, strict=True):
        np.subtract(image_hu, survey.pattern_hu, out=cleaned_hu)
        cleaned_hu *= mask
        for part in (slice(start, start + 64) for start in range(0, len(windows), 64)):
            image_outputs[part] = rois_hu[tops[part], lefts[part]].reshape(-1, len(weights)) @ weights
    return outputs


def _centred(kernels: Floats, section: Section, window: Window) -> Floats:
    return shifted(roi_grid(section.grid), kernels, window.offset_mm).astype(np.float32)


def _rod_outputs(survey: Survey, site: Site, kernels: Floats) -> Floats:
    """The ROI follows the phantom's axis from slice to slice."""
    section, others_hu = survey.section, survey.pattern_hu - site.image_hu
    steps = np.rint((section.centres_mm - section.centres_mm.mean(axis=0)) / _TILT_STEP_MM)
    outputs = np.empty((len(section.hu), len(kernels)))
    for step in np.unique(steps, axis=0):
        window = window_at(section.grid, *(site.xy_mm + step * _TILT_STEP_MM)) or site.window
        chosen = (steps == step).all(axis=1)
        images = section.hu.only(chosen)
        outputs[chosen] = _outputs(images, others_hu, survey.mask, window, _centred(kernels, section, window))
    return outputs


def _surely_apart(section: Section, thickness_mm: float | None) -> Mask:
    half = len(section.hu) // 2
    first, second = slice(0, half), slice(len(section.hu) - half, None)
    far = np.abs(section.z_mm[first] - section.z_mm[second]) >= 2 * (thickness_mm or 5.0)
    return np.asarray(far | (section.scan[first] != section.scan[second]))


def _uniform_twin(scene: Scene, survey: Survey) -> tuple[Section, Floats] | None:
    """A uniform section of the rods' material with enough images, and its own fixed pattern."""
    for section in scene.sections:
        mask = survey.mask & section.usable
        in_view = all(mask[site.window.rows, site.window.columns].mean() > 0.97 for site in survey.sites)
        if section.module.uniform and in_view and len(section.hu) >= min(len(survey.section.hu), PROTOCOL_PAIRS):
            mean_hu = section.hu.only(slice(len(survey.section.hu))).mean()
            if abs(np.mean((mean_hu - survey.pattern_hu)[mask])) < _SAME_MATERIAL_HU:
                return section, mean_hu - Shading(section.grid, mask, survey.axis_mm).residual(mean_hu)
    return None


def _turned_places(survey: Survey) -> list[Floats]:
    """For each rod, the place at its radius that is farthest from the rods and from the places already taken."""
    taken_mm = [site.xy_mm for site in survey.sites]
    for site in survey.sites:
        arm = complex(*(site.xy_mm - survey.centre_mm))
        # A rod on the axis has no other angle.
        turned = max(abs(arm), 20) * np.exp(1j * (np.angle(arm) + np.radians(np.arange(30, 331, 7.5))))
        points_mm = np.stack([turned.real, turned.imag], axis=1) + survey.centre_mm
        clearance_mm = np.linalg.norm(points_mm[:, None] - np.array(taken_mm), axis=-1).min(axis=1).round(3)
        ranked_mm = points_mm[np.argsort(-clearance_mm, kind="stable")]
        taken_mm.append(next((xy_mm for xy_mm in ranked_mm if survey.window(xy_mm)), ranked_mm[0]))
    return taken_mm[len(survey.sites) :]
