"""Runs the pooled observer on files with other channels than the paper's, or with internal noise."""

from dataclasses import replace
from pathlib import Path

from qadaemon.analysis.rods.observation import observe_rods
from qadaemon.analysis.rods.rows import detection_rows
from qadaemon.analysis.rods.survey import rod_section
from qadaemon.analysis.session import scenes_of
from qadaemon.errors import InputError
from qadaemon.metrics.channels import ChannelSet
from qadaemon.model.results import Measurement
from qadaemon.service.files.analyze import file_settings, prepared_references
from qadaemon.service.files.loading import Paths, SessionReader
from qadaemon.service.threads import on_one_blas_thread


@on_one_blas_thread()
def observe(
    paths: Paths,
    *,
    channels: ChannelSet = "dog",
    internal_noise: float = 0.0,
    reference: Paths | None = None,
    phantom: str | None = None,
    config: Path | str | None = None,
) -> tuple[Measurement, ...]:
    """Each rod's ``pooled`` AUC and d′ in one session of a phantom with low-contrast rods.

    ``channels`` is ``dog``, ``laguerre-gauss`` or ``gabor``. ``internal_noise`` is added to each channel, as a fraction
    of its variance. The other arguments are those of `analyze`.
    """
    settings, phantoms = file_settings(config, phantom)
    references, problems = (
        prepared_references(SessionReader(reference, settings, "reference"), phantoms, phantom)
        if reference
        else ([], [])
    )
    scenes = [
        scene
        for session in SessionReader(paths, settings)
        for scene in scenes_of(session, phantoms, references=references, phantom_id=phantom)
        if rod_section(scene)
    ]
    if len(scenes) != 1:
        raise InputError(f"These files must show low-contrast rods in one session and pose. They show {len(scenes)}.")
    observation = observe_rods(scenes[0], channels=channels, internal_noise=internal_noise)
    setup = f"Channels: {channels}. Internal noise: {internal_noise:g}."
    unused = [] if references else problems
    nominal = " ".join([setup, f"From the nominal rod blurred by {observation.nominal}.", *unused])
    if references and observation.no_reference:
        nominal += f" {observation.no_reference}"
    return tuple(
        replace(row, note=setup if rod.signal.is_measured else nominal, trended=False)
        for rod in observation.rods
        for row in detection_rows(rod.rod.name, "pooled", rod.figures.pooled, headline=True)
    )
