"""Who is using the dashboard."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

UserRole: TypeAlias = Literal["viewer", "physicist"]


@dataclass(frozen=True, slots=True, kw_only=True)
class User:
    """A viewer may look; a physicist may also change things. The name is empty where there is no sign-in."""

    name: str
    role: UserRole


@dataclass(frozen=True, slots=True, kw_only=True)
class Account:
    """A local account."""

    user: User
    password_hash: str
