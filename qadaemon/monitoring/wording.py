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


def quantity(value: float, unit: str) -> str:
    """A value with enough digits to tell it from its limit.

    >>> quantity(-992.34, "HU"), quantity(5.2749, "HU"), quantity(0.31234, "1/mm"), quantity(-0.0001, "HU")
    ('-992.3 HU', '5.27 HU', '0.312 /mm', '0 HU')
    """
    decimals = 1 if abs(value) >= 100 else 2 if abs(value) >= 1 or unit == "HU" else 3
    return f"{round(value, decimals) + 0.0:g} {unit.replace('1/', '/')}".strip()


def describe(check: Check, *, as_percent: bool, with_method: bool) -> str:
    """What is wrong with one measurement, and by how much."""
    measured = check.measurement
    name = trend_name(measured.metric, measured.target, measured.method if with_method else "")
    breach = _breach(check)
    value = check.drift.level if check.drift and not breach else measured.value
    text = f"{name} {'is' if breach else 'has drifted to'} {quantity(value, measured.unit)}"
    if check.baseline is not None:
        change = value - check.baseline
        size = f"{abs(change / check.baseline):.1%}" if as_percent and check.baseline else None
        text += f", {size or quantity(abs(change), measured.unit)} {'above' if change > 0 else 'below'}"
        text += f" its baseline of {quantity(check.baseline, measured.unit)}"
    return f"{text}{breach}."


def _breach(check: Check) -> str:
    if check.limits is None or check.status == "pass":
        return ""
    limits, measured = check.limits, check.measurement
    low, high = (limits.fail_low, limits.fail_high) if check.status == "fail" else (limits.warn_low, limits.warn_high)
    side, bound = ("under", low) if low is not None and measured.value < low else ("over", high or 0.0)
    return f": {side} the {'fail' if check.status == 'fail' else 'warning'} limit of {quantity(bound, measured.unit)}"
