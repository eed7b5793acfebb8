"""Cron expressions in a time zone."""

import functools
import itertools
import re
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError
lazy import tzlocal

from nbrail.errors import BadInput, did_you_mean

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = "minute, hour, day of the month, month and day of the week"
_LAST_YEAR = 9000
# cronsim reads SUN as 0, so it rejects a weekday range that ends in it. As 7, Sunday follows Saturday.
_RANGE_TO_SUNDAY = re.compile(r"^(?!(?:SUN|0+)-)(\w+)-(?:SUN|0+)\b", re.IGNORECASE)


class Cron:
    def __init__(self, expression: str, timezone: str) -> None:
        """Raises BadInput."""
        self.zone = zone_named(timezone)
        bare = expression.strip().strip("\"'")  # As copied from a command, or quoted in config.ini.
        fields = _SHORTHANDS.get(bare.lower(), bare).replace("?", "*").split()
        if len(fields) != 5:
            raise BadInput(f"The cron expression '{expression}' must have five fields: {_FIELDS}.")
        fields[4] = ",".join(_RANGE_TO_SUNDAY.sub(r"\1-7", part) for part in fields[4].split(","))
        try:
            self._as_typed = CronSim(" ".join(fields), datetime.now(UTC))
        except (CronSimError, ValueError) as error:
            raise BadInput(f"The cron expression '{expression}' is not valid: {str(error).lower()}.") from None
        if len(self._as_typed.hours) < 24:
            # Like Debian's cron, cronsim repeats an hour for a field that starts with a star. Spelt out, it does not.
            fields[:2] = [",".join(map(str, values)) for values in (self._as_typed.minutes, self._as_typed.hours)]
        self._expression = " ".join(fields)
        self.is_once_a_day = len(self._as_typed.hours) == len(self._as_typed.minutes) == 1

    @functools.cached_property
    def words(self) -> str:
        return self._as_typed.explain()

    def after(self, moment: datetime) -> Iterator[datetime]:
        if not 1 < moment.year < _LAST_YEAR:
            raise BadInput(f"The year {moment.year} is out of range.")
        # Around a clock change, several wall-clock times can be one instant, or lie before `moment`.
        last = moment.timestamp()
        for tick in CronSim(self._expression, moment.astimezone(self.zone)):
            if tick.timestamp() > last:
                last = tick.timestamp()
                yield tick

    def before(self, moment: datetime) -> Iterator[datetime]:
        """Latest first."""
        last = moment.timestamp()
        for tick in CronSim(self._expression, moment.astimezone(self.zone), reverse=True):
            if tick.timestamp() < last:
                last = tick.timestamp()
                yield tick

    def between(self, start: datetime, end: datetime, most: int) -> list[datetime]:
        """After `start`, up to and with `end`. Of too many, the latest."""
        if (end - start).days:
            earlier = itertools.takewhile(lambda tick: tick.timestamp() > start.timestamp(), self.before(end))
            start = next(itertools.islice(earlier, most, None), start)
        found = self.after(start)
        return list(itertools.takewhile(lambda tick: tick.timestamp() <= end.timestamp(), found))[-most:]


@functools.lru_cache(maxsize=4096)
def read_cron(expression: str, timezone: str) -> Cron:
    cron = Cron(expression, timezone)
    if not next(cron.after(datetime.now(UTC)), None):
        raise BadInput(f"The cron expression '{expression}' names no day that exists.")
    return cron


def zone_named(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name.strip())
    except KeyError, ValueError, OSError:
        known = {each.casefold(): each for each in zoneinfo.available_timezones()}
    if spelt := known.get(name.strip().casefold()):
        return zoneinfo.ZoneInfo(spelt)
    offer = did_you_mean(name, list(known.values())) or " Give one such as Europe/Paris or UTC."
    raise BadInput(f"There is no time zone '{name}'.{offer}")


def local_zone(variable: str | None) -> str:
    """The user's, from their TZ `variable` or else the system's."""
    name = (variable or "").removeprefix(":").removeprefix("/etc/localtime").rpartition("/zoneinfo/")[2]
    return zone_named(name or tzlocal.get_localzone_name() or "UTC").key


def read_moment(text: str, zone: zoneinfo.ZoneInfo) -> datetime:
    """Without an offset, it is a time in `zone`."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise BadInput(f"'{text}' is not a date or a time, such as 2027-01-31 or 2027-01-31T09:00.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
