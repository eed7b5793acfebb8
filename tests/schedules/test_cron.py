import itertools
import random
from datetime import UTC, datetime, timedelta

import pytest
from nbrail.errors import BadInput
from nbrail.scheduling.cron import local_zone, read_cron


def times(expression, zone, after, count):
    found = read_cron(expression, zone).after(datetime.fromisoformat(after))
    return [each.isoformat(timespec="minutes")[5:] for each in itertools.islice(found, count)]


@pytest.mark.parametrize(
    ("expression", "zone", "after", "expected"),
    [
        (
            "0 20 * * *",
            "Europe/Paris",
            "2022-10-29T00:00Z",
            ["10-29T20:00+02:00", "10-30T20:00+01:00", "10-31T20:00+01:00"],
        ),
        ("30 2 * * *", "America/New_York", "2027-03-13T12:00Z", ["03-14T03:00-04:00", "03-15T02:30-04:00"]),
        ("30 1 * * *", "America/New_York", "2027-11-06T12:00Z", ["11-07T01:30-04:00", "11-08T01:30-05:00"]),
        # From inside the repeated hour.
        ("30 1 * * *", "America/New_York", "2027-11-07T01:15-05:00", ["11-08T01:30-05:00"]),
        ("*/30 1 * * *", "America/New_York", "2027-11-07T01:15-04:00", ["11-07T01:30-04:00", "11-08T01:00-05:00"]),
        ("0,30 2,3 * * *", "Europe/Paris", "2027-03-28T00:00Z", ["03-28T03:00+02:00", "03-28T03:30+02:00"]),
        (
            "0 * * * *",
            "Europe/Paris",
            "2027-10-30T23:30Z",
            ["10-31T02:00+02:00", "10-31T02:00+01:00", "10-31T03:00+01:00"],
        ),
        ("@Daily", "asia/tokyo", "2027-01-01T00:00Z", ["01-02T00:00+09:00"]),
        (" 0  9 ? * mon-fri ", "UTC", "2027-01-01T09:00Z", ["01-04T09:00+00:00"]),
    ],
)
def test_times(expression, zone, after, expected):
    assert times(expression, zone, after, len(expected)) == expected


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Sao_Paulo", "Australia/Lord_Howe", "America/Havana"])
def test_a_time_of_day_fires_once_a_day_however_often_it_is_asked(zone):
    chance = random.Random(zone)
    for hour in range(4):
        cron = read_cron(f"{chance.randrange(60)} {hour} * * *", zone)
        moment, days = datetime(2018, 1, 1, 12, tzinfo=UTC), []
        while moment.year == 2018:
            later = moment + timedelta(minutes=chance.choice((20, 50, 700, 3000)))
            days += [tick.toordinal() for tick in cron.between(moment, later, 100)]
            moment = later
        assert days == list(range(days[0], days[0] + len(days)))
        assert len(days) >= 364


def test_a_long_span_gives_its_latest_times():
    start, end = datetime(2001, 1, 1, tzinfo=UTC), datetime(2013, 1, 1, tzinfo=UTC)
    assert [tick.year for tick in read_cron("0 7 29 2 *", "UTC").between(start, end, 10_000)] == [2004, 2008, 2012]
    assert [tick.minute for tick in read_cron("* * * * *", "UTC").between(start, end, 3)] == [58, 59, 0]


@pytest.mark.parametrize(
    ("expression", "zone", "message"),
    [
        ("61 * * * *", "UTC", "bad minute"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        ("0 0 9 * * *", "UTC", "five fields"),
        ("0 0 31 * 1#5,", "UTC", "bad day-of-week"),
        ("* * * * *", "Europe/Pariss", "Did you mean 'Europe/Paris'"),
        ("* * * * *", "../../etc/passwd", "no time zone"),
        ("* * * * *", "Europe", "no time zone"),
    ],
)
def test_refusals(expression, zone, message):
    with pytest.raises(BadInput, match=message):
        read_cron(expression, zone)


def test_quotes_around_an_expression_are_ignored():
    assert read_cron('"0 6 * * MON"', "UTC").words == "At 06:00 on Monday"


@pytest.mark.parametrize("expression", ["30 2 * * *", "*/20 1-3 * * *", "15 * * * *"])
@pytest.mark.parametrize("start", ["2027-03-26T00:00Z", "2027-10-29T00:00Z"])
def test_the_time_before_each_time_across_a_clock_change(expression, start):
    cron, moment = read_cron(expression, "Europe/Paris"), datetime.fromisoformat(start)
    found = cron.between(moment, moment + timedelta(days=4), 1000)
    assert [next(cron.before(tick)).timestamp() for tick in found[1:]] == [tick.timestamp() for tick in found[:-1]]


def test_the_forms_of_the_tz_variable():
    assert local_zone(":/etc/localtime") == local_zone(None)
    assert local_zone(":Asia/Tokyo") == local_zone("/usr/share/zoneinfo/Asia/Tokyo") == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("weekdays", "expected_days"),
    [
        ("SAT-SUN", [9, 10, 16]),
        ("mon-sun", [7, 8, 9]),
        ("6-0", [9, 10, 16]),
        ("TUE,FRI-SUN/2", [8, 10, 12]),
        ("SUN-SUN", [10, 17, 24]),
    ],
)
def test_weekday_range_may_end_in_sunday(weekdays, expected_days):
    ticks = read_cron(f"0 0 * * {weekdays}", "UTC").after(datetime(2027, 1, 6, 12, tzinfo=UTC))
    assert [tick.day for tick in itertools.islice(ticks, 3)] == expected_days
