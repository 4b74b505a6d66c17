"""The likely cause of a pattern of changes."""

from collections.abc import Set

from qadaemon.monitoring.rules import Sign


def likely_causes(pattern: Set[tuple[Sign, bool]]) -> list[str]:
    """Suggestions for what moved, given as what each change is a sign of and whether it rose.

    A cause that explains other changes silences them: a new kernel also moves noise, and noise moves detectability.

    >>> likely_causes({("noise", True), ("detectability", False)})
    ['lower tube output, as noise rose with no sign of a change in its texture']
    >>> likely_causes({("artefact", True), ("texture", False)})
    ['a detector element or its air calibration, as there is a ring or streak']
    """
    signs = {sign for sign, _ in pattern}
    causes = []
    if "artefact" in signs:
        causes.append("a detector element or its air calibration, as there is a ring or streak")
        signs.discard("texture")  # A ring adds its own frequencies to the noise spectrum.
    if "texture" in signs:
        causes.append("the kernel or reconstruction software, as noise texture or sharpness changed")
    elif ("noise", True) in pattern:
        causes.append("lower tube output, as noise rose with no sign of a change in its texture")
    elif "noise" in signs:
        causes.append("higher tube output, and so dose, as noise fell with no sign of a change in its texture")
    if "ct-number" in signs:
        causes.append("the CT number calibration or the tube voltage, as CT numbers shifted")
    elif "uniformity" in signs and "artefact" not in signs:
        causes.append("the water calibration, the bowtie filter or the phantom's centring, as uniformity changed")
    if "geometry" in signs:
        causes.append("the collimation, the table or the phantom's alignment, as a size or position changed")
    if "detectability" in signs and not causes:
        causes.append("the reconstruction or the dose, as low-contrast detectability changed")
    return causes
