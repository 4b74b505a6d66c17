"""Finds the files that ship with qadaemon, and reads TOML into our types."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from qadaemon.errors import ConfigError

T = TypeVar("T")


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
        # The manual's examples get pasted under the file that `init` wrote.
        hint = ". Move these keys into the earlier table of that name." if "Cannot declare" in str(error) else ""
        raise ConfigError(f"{path}: {error}{hint}") from error
