"""Lists the phantoms that are known, and drafts the definition of a new one."""

import re
from dataclasses import dataclass
from pathlib import Path

from qadaemon.analysis.learning import draft_phantom
from qadaemon.analysis.session import scenes_of
from qadaemon.errors import InputError, UsageError
from qadaemon.model.phantom import ID_PATTERN, Phantom
from qadaemon.service.files.analyze import load_sessions
from qadaemon.service.site import DEFAULT_DATA
from qadaemon.settings.phantoms import load_phantoms, phantom_toml


@dataclass(frozen=True, slots=True, kw_only=True)
class Learned:
    """A drafted definition and the files written for it."""

    phantom: Phantom
    file: Path
    pictures: tuple[Path, ...]
    recognised_as: str | None
    """What the same scan is taken for once the draft is installed."""


def phantom_folder(data: Path | str | None = None, *, config: Path | str | None = None) -> Path:
    """Where a site keeps its own definitions: beside its configuration file."""
    return (Path(config).parent if config else Path(data or DEFAULT_DATA)) / "phantoms"


def list_phantoms(data: Path | str | None = None, *, config: Path | str | None = None) -> list[Phantom]:
    """The bundled phantoms and the site's own, which are checked on the way."""
    return sorted(load_phantoms(phantom_folder(data, config=config)).values(), key=lambda phantom: phantom.id)


def learn_phantom(path: Path | str, phantom_id: str, folder: Path | str = ".") -> Learned:
    """Write ``ID.toml``, and a PNG of each module, from the largest session in a file, folder or zip."""
    from qadaemon.reporting.pdf import render_png  # slow to load

    file, bundled = Path(folder) / f"{phantom_id}.toml", load_phantoms()
    if not re.fullmatch(ID_PATTERN, phantom_id):
        raise UsageError(f"{phantom_id!r} is no ID. Use up to 40 lower-case letters, digits, dots and hyphens.")
    if any(phantom_id in (phantom.id, phantom.family) for phantom in bundled.values()):
        raise InputError(f"{phantom_id} is a bundled phantom. Choose another ID.")
    if file.exists():
        raise InputError(f"{file} exists. Remove it, or choose another ID.")
    if not (sessions := load_sessions(path)):
        raise InputError(f"{path} holds no axial CT images.")
    session = max(sessions, key=lambda session: sum(len(scan.hu) for scan in session.scans))
    draft = draft_phantom(session, phantom_id)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(phantom_toml(draft.phantom), encoding="utf-8")
    pictures = tuple(file.with_name(f"{phantom_id}-{number}.png") for number in range(1, len(draft.pictures) + 1))
    for picture_file, picture in zip(pictures, draft.pictures, strict=True):
        picture_file.write_bytes(render_png(picture))
    scenes = scenes_of(session, {**bundled, phantom_id: draft.phantom})
    return Learned(
        phantom=draft.phantom, file=file, pictures=pictures, recognised_as=scenes[0].phantom.id if scenes else None
    )
