"""When QC is due, and which days were missed."""

from datetime import date, time
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from qadaemon.model.phantom import Definition

Weekday: TypeAlias = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


class Calendar(Definition, frozen=True, kw_only=True):
    """The days on which a scanner owes a QC scan, in its own time zone."""

    days: tuple[Weekday, ...] = ()
    due: Annotated[str, Meta(pattern=r"^([01]?\d|2[0-3]):[0-5]\d$")] = "10:00"
    within_days: Annotated[int, Meta(ge=1, le=1000)] = 1
    holidays: tuple[date, ...] = ()

    @property
    def due_time(self) -> time:
        hour, minute = self.due.split(":")
        return time(int(hour), int(minute))
