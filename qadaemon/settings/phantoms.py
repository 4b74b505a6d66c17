"""Reads and writes phantom definitions, and checks what their types alone cannot."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import fields, replace

from qadaemon.errors import ConfigError
from qadaemon.model.phantom import Definition, Directed, Module, Phantom
from qadaemon.settings.files import bundled_root, read_toml

_OBJECTS = ("rods", "inserts", "pins", "beads", "blocks", "bars", "ramps")
_MOST_OBJECTS = 200


def load_phantoms(site_folder: Path | None = None) -> dict[str, Phantom]:
    """The bundled phantoms and a site's own, by ID. A site's file replaces a bundled one with the same ID."""
    files = _bundled() | (_read_folder(site_folder) if site_folder else {})
    shared = {f"{phantom.id}/{module.name}": module for _, phantom in files.values() for module in phantom.modules}
    phantoms = {}
    for path, written in files.values():
        try:
            phantom = replace(written, modules=tuple(_resolved(module, shared) for module in written.modules))
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from error
        if fault := next(_faults(phantom), None):
            raise ConfigError(f"{path}: {fault}")
        phantoms[phantom.id] = phantom
    return phantoms


def phantom_toml(phantom: Phantom) -> str:
    """A definition as the text of its file."""
    lines = _pairs(phantom)
    for module in phantom.modules:
        lines += ["", "[[modules]]", *_pairs(module)]
        for kind in _OBJECTS:
            if things := getattr(module, kind):
                lines += [f"{kind} = [", *(f"    {{ {', '.join(_pairs(thing))} }}," for thing in things), "]"]
    return "\n".join(lines) + "\n"


@cache
def _bundled() -> dict[str, tuple[Path, Phantom]]:
    return _read_folder(bundled_root() / "config" / "phantoms")


def _read_folder(folder: Path) -> dict[str, tuple[Path, Phantom]]:
    files: dict[str, tuple[Path, Phantom]] = {}
    for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]")):
        phantom = read_toml(path, Phantom)
        if phantom.id in files:
            raise ConfigError(f"{path}: the id {phantom.id!r} is already that of {files[phantom.id][0].name}.")
        files[phantom.id] = path, phantom
    return files


def _pairs(table: Definition) -> list[str]:
    """Its plain values, but for defaults. TOML spells strings, numbers and booleans as JSON does."""
    values = ((field, getattr(table, field.name)) for field in fields(table))
    return [
        f"{field.name} = {json.dumps(value, ensure_ascii=False)}"
        for field, value in values
        if value != field.default and field.name not in ("modules", *_OBJECTS)
    ]


def _resolved(module: Module, shared: Mapping[str, Module]) -> Module:
    """The module with what it takes from another filled in, and its objects turned."""
    full = module
    if module.like is not None:
        if module.like not in shared or shared[module.like].like is not None:
            raise ConfigError(f"module {module.name!r} is like {module.like!r}, but no such module is written out.")
        if replace(module, z_mm=None, length_mm=None, turn_deg=0) != Module(name=module.name, like=module.like):
            raise ConfigError(f"module {module.name!r} has `like`, so it takes only z_mm, length_mm and turn_deg.")
        base = shared[module.like]
        full = replace(base, name=module.name, z_mm=module.z_mm, length_mm=module.length_mm or base.length_mm)
    turned = {kind: tuple(_turned(thing, module.turn_deg) for thing in getattr(full, kind)) for kind in _OBJECTS}
    return replace(full, turn_deg=0.0, **turned)


def _turned(thing: Any, turn_deg: float) -> Any:
    if thing.angle_deg is None or not turn_deg:
        return thing
    names = ("angle_deg", "direction_deg") if isinstance(thing, Directed) else ("angle_deg",)
    return replace(thing, **{name: (getattr(thing, name) + turn_deg) % 360 for name in names})


def _faults(phantom: Phantom) -> Iterator[str]:
    yield from (f"two modules are named {name!r}." for name in _repeated([module.name for module in phantom.modules]))
    if phantom.other_diameters_mm and phantom.diameter_mm is None:
        yield "other_diameters_mm needs diameter_mm, the main size."
    for module in phantom.modules:
        where, things = (
            f"module {module.name!r}",
            [(kind, thing) for kind in _OBJECTS for thing in getattr(module, kind)],
        )
        if len(things) > _MOST_OBJECTS:
            yield f"{where} has {len(things)} objects; the limit is {_MOST_OBJECTS}."
        for name in _repeated([insert.material for insert in module.inserts if not insert.optional]):
            yield f"{where} has two inserts of {name!r}. Each names a trend, so call one '{name}-2'."
        if any((rod.radius_mm is None) != (rod.angle_deg is None) for rod in module.rods):
            yield f"{where} has a rod with only one of radius_mm and angle_deg. Give both, or neither."
        if any(rod.contrast_hu == 0 for rod in module.rods):
            yield f"{where} has a rod with contrast_hu = 0."
        if any(ramp.gap_mm > 0.8 * ramp.width_mm for ramp in module.ramps):
            yield f"{where} has a ramp whose gap_mm leaves nothing of its width_mm."
        if module.z_mm is not None and module.length_mm is None:
            yield f"{where} has z_mm, so it needs length_mm."
        if phantom.diameter_mm is not None:
            if (module.core_mm or 0) > phantom.diameter_mm:
                yield f"{where} has a core_mm larger than the phantom's diameter_mm."
            for kind, thing in things:
                if (thing.radius_mm or 0) > phantom.diameter_mm / 2:
                    yield f"{where} has one of its {kind} outside the phantom, at radius_mm = {thing.radius_mm:g}."


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
