"""Measurements and their changes in plain words."""

from qadaemon.model.judgement import Check

_SPELLINGS = {"dprime": "d′", "ct": "CT", "sd": "SD", "fav": "mean frequency", "fpeak": "peak frequency"}
_INITIALS = ("auc", "eauc", "nps", "neq", "cnr", "lcd", "ssde", "ttf", "mtf", "ctdi", "ctdev", "q2")


def trend_name(metric: str, target: str, method: str = "") -> str:
    """A trend as people speak of it.

    >>> trend_name("ct_number", "water"), trend_name("noise_sd", "background"), trend_name("dprime", "all", "pooled")
    ('CT number (water)', 'Noise SD', 'd′ (pooled)')
    """
    words = [word.upper() if word.rstrip("015") in _INITIALS else word for word in metric.split("_")]
    name = " ".join(_SPELLINGS.get(word, word) for word in words)
    if words[0] not in _SPELLINGS:
        name = name[:1].upper() + name[1:]
    details = [detail for detail in (target, method) if detail not in ("", "all", "background")]
    return f"{name} ({', '.join(details)})" if details else name


def quantity(value: float, unit: str, *, unlike: float | None = None) -> str:
    """A value with its unit, and with enough digits to tell it from the limit that it is ``unlike``.

    >>> quantity(-992.34, "HU"), quantity(5.2749, "HU"), quantity(0.31234, "1/mm"), quantity(-0.0001, "HU")
    ('-992.3 HU', '5.27 HU', '0.312 /mm', '0 HU')
    >>> quantity(970.04, "HU", unlike=970)
    '970.04 HU'
    """
    decimals = 1 if abs(value) >= 100 else 2 if abs(value) >= 1 or unit == "HU" else 3
    while unlike is not None and decimals < 5 and round(value, decimals) == round(unlike, decimals):
        decimals += 1
    return f"{round(value, decimals) + 0.0:.9g} {unit.replace('1/', '/')}".strip()


def describe(check: Check, *, as_percent: bool, with_method: bool) -> str:
    """What is wrong with one measurement, and by how much."""
    measured = check.measurement
    name = trend_name(measured.metric, measured.target, measured.method if with_method else "")
    bound = _breached(check)
    value = check.drift.level if check.drift and bound is None else measured.value
    text = f"{name} {'has drifted to' if bound is None else 'is'} {quantity(value, measured.unit, unlike=bound)}"
    if check.baseline is not None:
        change = value - check.baseline
        size = f"{abs(change / check.baseline):.1%}" if as_percent and check.baseline else None
        text += f", {size or quantity(abs(change), measured.unit)} {'above' if change > 0 else 'below'}"
        text += f" its baseline of {quantity(check.baseline, measured.unit)}"
    if bound is not None:
        text += f": {'under' if value < bound else 'over'} the {'fail' if check.status == 'fail' else 'warning'} limit"
        text += f" of {quantity(bound, measured.unit, unlike=value)}"
    return f"{text}."


def _breached(check: Check) -> float | None:
    limits = check.limits
    if limits is None or check.status == "pass":
        return None
    low, high = (limits.fail_low, limits.fail_high) if check.status == "fail" else (limits.warn_low, limits.warn_high)
    return low if low is not None and check.measurement.value < low else high
