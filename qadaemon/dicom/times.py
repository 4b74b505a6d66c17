"""When an image was acquired."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from qadaemon.dicom.tags import Tags, first

# Best first. Content time is that of the reconstruction, and a study may stay open for months.
_SOURCES = ("Acquisition", "Series", "Content", "Study")
_DATE_TIME = re.compile(r"((?:19|20|21)\d{6})(\d{2,6})?(?:\.(\d{1,6}))?([+-](?:0\d|1[0-4])[0-5]\d)?", re.ASCII)
_OFFSET = re.compile(r"[+-](0\d|1[0-4])[0-5]\d", re.ASCII)
_EARLIEST = datetime(1995, 1, 1, tzinfo=UTC)
_CLOCK_TOLERANCE = timedelta(days=1)


def acquisition_text(tags: Tags) -> str | None:
    """The best date and time among the tags, as one DICOM DT value, with its offset from UTC if that is stated."""
    # Old consoles write 2020.01.15 and 07:10:00.
    days = [re.sub(r"[.-]", "", first(tags, f"{source}Date", "")) for source in _SOURCES]
    times = [first(tags, f"{source}Time", "").replace(":", "") for source in _SOURCES]
    any_day = next(filter(_parsed, days), "")
    candidates = [(day or any_day) + time for day, time in zip(days, times, strict=True) if time and any_day]
    stated = first(tags, "AcquisitionDateTime", "")
    moment = next(filter(None, map(_parsed, [stated if len(stated) > 8 else "", *candidates, any_day, stated])), None)
    if moment is None:
        return None
    offset = first(tags, "TimezoneOffsetFromUTC", "")
    return f"{moment:%Y%m%d%H%M%S.%f%z}{offset if moment.tzinfo is None and _OFFSET.fullmatch(offset) else ''}"


def acquisition_time(tags: Tags, zone: tzinfo, received_at: datetime) -> tuple[datetime, str]:
    """The time of a de-identified image in UTC, and what is wrong with it, if anything."""
    moment = _parsed(first(tags, "AcquisitionDateTime", ""))
    if moment is None:
        return received_at, "The images carry no date, so the time of their arrival stands in."
    moment = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    if not _EARLIEST <= moment <= received_at + _CLOCK_TOLERANCE:
        return moment, "The acquisition date is impossible. Check the console's clock."
    return moment, ""


def _parsed(text: str) -> datetime | None:
    if not (match := _DATE_TIME.fullmatch(text)):
        return None
    day, time, fraction, offset = match.groups("")
    try:
        return datetime.fromisoformat(f"{day}T{time:0<6}.{fraction:0<6}{offset}")
    except ValueError:
        return None
