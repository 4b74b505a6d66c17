"""Weighs every defined phantom against a survey, and answers with a model or with a family."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from msgspec import structs

from qadaemon.model.phantom import Module, Phantom
from qadaemon.model.pose import Pose
from qadaemon.model.scene import Scene
from qadaemon.registration.faces import clear_of_faces
from qadaemon.registration.landmarks import Finder
from qadaemon.registration.search import Candidate, Search
from qadaemon.registration.sections import cut_section
from qadaemon.registration.stretches import busy_stretches
from qadaemon.registration.survey import Survey
from qadaemon.registration.template import Sighting, landmarks


def is_modular(phantom: Phantom) -> bool:
    """Whether a phantom has more to show than faint rods in a plain cylinder."""
    return any(landmarks(module) or module.pins or module.beads or module.core_mm for module in phantom.modules)


def identify_modules(survey: Survey, phantoms: Sequence[Phantom]) -> Scene | None:
    """The scene of the phantom that explains the most modules, if any is seen.

    It has no sections if the slices lie across a module's face.
    """
    finder = Finder(survey, list(dict.fromkeys(m for phantom in phantoms for m in phantom.modules if landmarks(m))))
    search = Search(survey, finder)
    candidates = [each for each in map(search.candidate, phantoms) if each.sightings or each.certain]
    if not candidates:
        return None
    best = max(candidates, key=lambda c: (c.evidence, sum(sighting.likeness for sighting in c.sightings)))
    family = best.phantom.family or best.phantom.id
    kin = [c for c in candidates if (c.phantom.family or c.phantom.id) == family and c.marked == best.marked]
    rivals = [c for c in kin if c.evidence == best.evidence]
    fewest = min(rival.contradictions for rival in rivals)
    fitting = [rival for rival in rivals if rival.contradictions == fewest]
    fitting.sort(key=lambda c: abs((c.sightings[0].pose or Pose()).roll_deg) // 90 if c.sightings else np.inf)
    # Where no model's layout fits, as when modules are put back in another order, the nearest is not named.
    # Nor is it for faint rods alone, which may pass the bar in one model's slices and not in another's.
    possible = kin if fewest else fitting
    phantom, sightings = (fitting[0].phantom, fitting[0].sightings) if len(possible) == 1 else _shared(fitting, family)
    if best.sightings and not sightings:
        return None
    others = [module for each in kin for module in each.phantom.modules if module.name not in best.marked]
    sightings = _whole(survey, fitting[0], sightings, list(dict.fromkeys(filter(landmarks, others))))
    sections = tuple(
        cut_section(survey, sighting.slices, _named(phantom, survey, sighting), sighting.pose) for sighting in sightings
    )
    stretches = tuple(busy_stretches(survey, phantom, sightings, fitting[0].centres_mm)) if sightings else ()
    return Scene(session=survey.session, phantom=phantom, sections=sections, stretches=stretches)


def _whole(
    survey: Survey, found: Candidate, sightings: Sequence[Sighting], unseen: Sequence[Module]
) -> tuple[Sighting, ...]:
    """The sightings, less the slices across the faces of a module with rods."""
    hint = next((each.pose for each in sightings if landmarks(each.module)), None)
    quiet = {module.name: module for module in found.phantom.modules if module.rods and not landmarks(module)}
    cleared = (
        clear_of_faces(survey, found.centres_mm, each, quiet[each.module.name], unseen, hint)
        if each.module.name in quiet
        else each
        for each in sightings
    )
    return tuple(each for each in cleared if each.slices.size)


def _shared(rivals: Sequence[Candidate], family: str) -> tuple[Phantom, tuple[Sighting, ...]]:
    """The modules that every rival finds in the same slices, and a uniform one in which none saw anything else."""
    first, shared = rivals[0], []
    for sighting in first.sightings:
        same = [other for rival in rivals for other in rival.sightings if other.module.name == sighting.module.name]
        if len(same) < len(rivals):
            continue
        if (slices := reduce(np.intersect1d, (other.slices for other in same))).size:
            shared.append(replace(sighting, slices=slices))
        elif sighting.module.rods and all(other.likeness for other in same):
            # Each layout holds another part of the same rods. They show best where the right one puts them.
            shared.append(replace(sighting, slices=max(same, key=lambda other: other.likeness).slices))
    everything = [sighting for rival in rivals for sighting in rival.sightings]
    if not any(each.module.uniform for each in shared):
        # The models hold it in different places, so only some of them look for it in these slices.
        seen = [at for each in (*shared, *(s for s in everything if s.likeness)) for at in each.slices]
        shared += [each for each in everything if each.module.uniform and not np.isin(each.slices, seen).any()][:1]
    names = {sighting.module.name for sighting in shared}
    names |= set.intersection(*({module.name for module in rival.phantom.modules} for rival in rivals))
    modules = tuple(module for module in first.phantom.modules if module.name in names)
    return structs.replace(first.phantom, id=family, name=family.capitalize(), modules=modules), tuple(shared)


def _named(phantom: Phantom, survey: Survey, sighting: Sighting) -> Module:
    """A stepped phantom repeats its modules, so each takes its size into its name."""
    radii_mm = survey.circles_mm[sighting.slices[survey.edged[sighting.slices]], 2]
    if not (phantom.other_diameters_mm and radii_mm.size):
        return sighting.module
    size_mm = phantom.nearest_size_mm(2 * float(np.median(radii_mm)))
    return structs.replace(sighting.module, name=f"{sighting.module.name}, {size_mm:g} mm")
