"""When QC is due, and which days were missed."""

from collections.abc import Sequence, Set
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Literal, TypeAlias, get_args

from msgspec import Meta

from qadaemon.model.history import Event
from qadaemon.model.oversight import DayState
from qadaemon.model.phantom import Definition

Weekday: TypeAlias = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


class Calendar(Definition, frozen=True, kw_only=True):
    """The days on which a scanner owes a QC scan, in its own time zone."""

    days: tuple[Weekday, ...] = ()
    due: Annotated[str, Meta(pattern=r"^([01]?\d|2[0-3]):[0-5]\d$")] = "10:00"
    within_days: Annotated[int, Meta(ge=1, le=1000)] = 1
    holidays: tuple[date, ...] = ()

    def deadline(self, day: date, zone: tzinfo) -> datetime:
        """The moment by which this day's QC is due."""
        hour, minute = self.due.split(":")
        return datetime.combine(day, time(int(hour), int(minute)), zone)

    def state_of(self, day: date, *, done: Set[date], events: Sequence[Event], zone: tzinfo, now: datetime) -> DayState:
        """What became of one day, given the days on which QC was done."""
        deadline = self.deadline(day, zone)
        if day in done:
            return "done"
        if out_of_service(events, deadline):
            return "out-of-service"
        covered = any(day - timedelta(days=back) in done for back in range(1, self.within_days))
        if covered or day in self.holidays or get_args(Weekday)[day.weekday()] not in self.days:
            return "not-due"
        return "missed" if deadline.timestamp() <= now.timestamp() else "upcoming"


def out_of_service(events: Sequence[Event], at: datetime) -> Event | None:
    """The out-of-service period that holds this moment, if any."""
    periods = (event for event in events if event.kind == "out-of-service")
    return next((event for event in periods if event.at <= at and (event.until is None or at < event.until)), None)


def days_from(first: date, last: date) -> list[date]:
    """Each day from the first to the last, both included."""
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
