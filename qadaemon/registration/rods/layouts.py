"""The arrangements of rods that a plain cylinder might hold: from the scanner's references, and as published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from qadaemon.model.acquisition import Protocol
from qadaemon.model.arrays import Floats
from qadaemon.model.phantom import Phantom, Rod
from qadaemon.model.reference import Reference, choose_reference
from qadaemon.registration.rods.pose import layout_mm

_MISPLACED_MM = 5.0


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Layout:
    """A phantom, or a family, with its rods where they are known to be."""

    phantom: Phantom
    centred: bool = True
    """Whether the places are known relative to the outline."""
    reference: Reference | None = None

    @property
    def rods(self) -> tuple[Rod, ...]:
        return tuple(rod for rod in rods_of(self.phantom) if rod.xy_mm)


def _is_rod_phantom(phantom: Phantom) -> bool:
    """Whether nothing but faint rods tells this phantom from a plain cylinder."""
    marked = [module for module in phantom.modules if not module.uniform]
    return len(marked) == 1 and bool(marked[0].rods) and not any(module.inserts for module in phantom.modules)


def rods_of(phantom: Phantom) -> tuple[Rod, ...]:
    return tuple(rod for module in phantom.modules for rod in module.rods)


def with_rods(phantom: Phantom, rods: tuple[Rod, ...]) -> Phantom:
    """The phantom with these rods in place of its own."""
    modules = tuple(structs.replace(module, rods=rods) if module.rods else module for module in phantom.modules)
    return structs.replace(phantom, modules=modules)


def candidates(phantoms: Mapping[str, Phantom], phantom_id: str | None) -> dict[str, Phantom]:
    """The rod phantoms that the images may be said to show, by ID.

    A model whose rods all belong to a sister model too stands for its family: the sister's other rods may lie outside
    the scan, so their absence proves nothing. A model that the user names keeps its name.
    """
    models = [
        each for each in phantoms.values() if _is_rod_phantom(each) and phantom_id in (None, each.id, each.family)
    ]
    found = {}
    for model in models:
        sisters = [each for each in models if each is not model and model.family and each.family == model.family]
        if model.family and any(set(rods_of(model)) <= set(rods_of(each)) for each in sisters):
            name = f"{model.family.upper()} family"
            found[model.family] = structs.replace(model, id=model.family, name=name, diameter_mm=None)
        else:
            found[model.id] = model
    return found


def known_layouts(phantoms: Mapping[str, Phantom], references: Sequence[Reference], protocol: Protocol) -> list[Layout]:
    """A layout for each phantom that has a reference or published places, those with a reference first."""
    learned, published = [], []
    for phantom in phantoms.values():
        placed = tuple(rod for rod in rods_of(phantom) if rod.xy_mm)
        own = choose_reference(references, phantom.id, protocol)
        if reference := own or _of_sister(references, phantom, phantoms, protocol):
            learned.append(
                Layout(phantom=with_rods(phantom, reference.rods), centred=reference.centred, reference=reference)
            )
        elif placed == rods_of(phantom) or (placed and phantom.family not in phantoms):
            published.append(Layout(phantom=with_rods(phantom, placed)))
    return learned + published


def is_rearranged(layout: Layout, known: Sequence[Layout]) -> bool:
    """Whether a layout has just the rods of a known one of its phantom, but at other distances from each other."""
    return any(
        each.phantom.id == layout.phantom.id
        and len(each.rods) == len(layout.rods)
        and np.abs(_distances_mm(each) - _distances_mm(layout)).max() > _MISPLACED_MM
        for each in known
    )


def _distances_mm(layout: Layout) -> Floats:
    places_mm = layout_mm(layout.rods)
    return np.asarray(np.linalg.norm(places_mm - places_mm[:, None], axis=-1))


def _of_sister(
    references: Sequence[Reference], phantom: Phantom, phantoms: Mapping[str, Phantom], protocol: Protocol
) -> Reference | None:
    """For a model that the user has named, a reference that was recognised only as its family."""
    if phantom.family is None or phantom.family in phantoms:
        return None
    return choose_reference(references, phantom.family, protocol)
