"""Finds the files that ship with qadaemon, and reads TOML into our types."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from qadaemon.errors import ConfigError

T = TypeVar("T")
_ADVICE = {
    "Cannot declare": "Move these keys up, to join the others of that table.",
    "Invalid value|Expected '='": 'Write key = "text", with straight quotes. Retype pasted quotes and spaces.',
    "Invalid statement": "That line is no [table], key = value or # comment. Delete or retype it.",
    "Unescaped|Invalid hex": r"Write a Windows path in single quotes: 'D:\export'.",
    "Expected newline": "Write one value a line, and a number with a decimal point and no unit.",
    r"Expected `array.*got `object`": "Its heading needs double brackets, as [[name]].",
    "Expected `array[^`]*`, got": "Write a list, in square brackets.",
    r"Expected `(int|float|bool).*got `str`": "Leave out the quotes.",
    "Expected `str[^`]*`, got": "Put it in quotes.",
}


def bundled_root() -> Path:
    """The folder that holds ``config/`` and ``dashboard/``, in a wheel or in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_bundled" if (package / "_bundled").is_dir() else package.parent


def read_toml(path: Path, kind: type[T]) -> T:
    """Read and validate a file. Errors name the file, and the line or key."""
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), kind)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise ConfigError(f"{path}: {error}. {_advice(str(error), kind)}".rstrip()) from error


def _advice(message: str, kind: type) -> str:
    """What to type instead. The line itself is never quoted, as it may hold a route's password."""
    if message.startswith(("Invalid enum value", "Object contains unknown field")):
        return f"Choose from: {', '.join(_choices(kind, message.partition(' - at `$')[2]))}."
    return next((advice for start, advice in _ADVICE.items() if re.match(start, message)), "")


def _choices(kind: Any, place: str) -> Sequence[str]:
    """The keys or values allowed at a place such as ``.calendar.days[0]``."""
    for key in [*re.findall(r"\.(\w+)", place), None]:
        while get_origin(kind) not in (None, Literal):
            kind = get_args(kind)[0]  # into a list, or an optional value
        if get_origin(kind) is Literal:
            return [value for value in get_args(kind) if value]
        keys = {field.name: field.type for field in msgspec.structs.fields(kind)}
        kind = keys[key] if key else kind
    return list(keys)
