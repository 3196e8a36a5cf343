"""Text cells to times. What cannot be read, or could mean two things, is refused by row."""

import re
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from zoo.errors import ZooError
from zoo.tables.layout import Layout
from zoo.tables.values import Place, filled, refuse_unread

_TIME = pl.Datetime("us", "UTC")
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_ISO = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f")
_ZONED = (
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M%#z",
    "%a %b %d %H:%M:%S %z %Y",  # Twitter
    "%a, %d %b %Y %H:%M:%S %z",  # e-mail and RSS
)
_PLAIN_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d, %Y", "%d-%B-%Y")
_EXCEL_1970, _EXCEL_DAYS = 25_569, (29_000, 73_000)  # the second is 1979 to 2099
_DAY_AND_MONTH = r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b,?"
_EXAMPLES = 200
_FIRST_UNIX_TIME = 1e8  # in 1973. A smaller number is more likely a year, a counter or a blank


def checked_zone(name: str | None) -> str:
    try:
        return ZoneInfo(name or "UTC").key
    except (KeyError, ValueError, OSError):
        raise ZooError(f"{name!r} is not a time zone. Use a name such as Europe/Oslo.") from None


def parse_times(text: pl.Series, place: Place, layout: Layout) -> pl.Series:
    """Times in UTC. Those written without an offset are in `timezone`, by default UTC."""
    text, zone = filled(text), checked_zone(layout.get("timezone"))
    spelled, numbers = layout.get("time_format"), text.cast(float, strict=False)
    if spelled == "excel":
        wall = ((numbers - _EXCEL_1970) * 86_400).round() * 10**6
        times = _in_utc(wall.cast(pl.Int64, strict=False).cast(pl.Datetime("us")), zone)
    elif spelled:
        if "%Z" in spelled:  # Polars would skip the name, and EST is more than one zone
            text, spelled = text.str.replace(r"\b(UTC|GMT)\b", "+0000"), spelled.replace("%Z", "%z")
        times = _parse(text, spelled, zone)
    else:
        times = _from_numbers(text, numbers, place, zone)
        if (words := text.set(numbers.is_not_null(), None)).count():
            times = times.fill_null(_from_words(words, place, zone))
    remedy = "Write ISO 8601, or give the spelling with --time-format, as in '%d/%m/%Y %H:%M'."
    if len(unread := text.filter(times.is_null()).drop_nulls()[:1]):
        if re.search(r"\d (?![AP]M\b)[A-Z]{2,4}T\b", unread[0]):
            remedy = (
                "A zone's short name can mean several. Write an offset such as -05:00, "
                "or remove the name and give --timezone."
            )
        elif re.fullmatch(r"-?[\d.]+", unread[0]) and not spelled:
            remedy = (
                "As Unix time it would lie before 1973. If that is meant, give --time-format %s."
            )
        elif zone != "UTC" and _exists_in_utc(unread, layout):
            remedy = (
                f"The clocks in {zone} skipped that time, when summer time began. "
                "Mend it, or check --timezone."
            )
    return refuse_unread(text, times, place, remedy)


def _exists_in_utc(text: pl.Series, layout: Layout) -> bool:
    with suppress(ZooError):
        return bool(parse_times(text, str, layout | {"timezone": None}).count())
    return False


def parse_time(text: str, option: str, timezone: str | None) -> datetime:
    """An option's value."""
    time = parse_times(pl.Series("time", [text]), lambda _: option, {"timezone": timezone})
    if time[0] is None:
        raise ZooError(f"{option} takes a time such as 2024-03-18T09:00, not {text!r}.")
    return time[0]


def _from_numbers(text: pl.Series, numbers: pl.Series, place: Place, zone: str) -> pl.Series:
    """The median says what the numbers are, so that a stray 0 cannot change all their meanings."""
    usual = numbers.quantile(0.5, "higher") or 0
    if _EXCEL_DAYS[0] <= usual <= _EXCEL_DAYS[1]:
        row = (numbers == usual).arg_true()[0]
        raise ZooError(
            f"{place(row)}: times such as {text[row]} could be a spreadsheet's days or seconds "
            "since 1970. Say which with --time-format excel, or --time-format %s."
        )
    if re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", f"{usual:.0f}"):
        lengths = text.str.len_bytes()
        whole = text.set(~lengths.is_in([8, 12, 14]).fill_null(False), None).str.pad_end(14, "0")
        return _parse(whole, "%Y%m%d%H%M%S", zone)
    # Seconds, milliseconds, microseconds and nanoseconds each span their own range of digits.
    size = pl.lit(numbers)
    per_unit = (
        pl.when(size < _FIRST_UNIX_TIME)
        .then(None)
        .when(size < 1e11)
        .then(1e6)
        .when(size < 1e14)
        .then(1e3)
    )
    per_unit = per_unit.when(size < 1e17).then(1.0).when(size < 1e19).then(1e-3)
    microseconds = (pl.lit(numbers) * per_unit).round().cast(pl.Int64, strict=False)
    return pl.select(microseconds.cast(_TIME)).to_series()


def _from_words(text: pl.Series, place: Place, zone: str) -> pl.Series:
    times = _any_of(text, [*_ISO], zone)  # most logs end here, and are spared the tidying
    if not (text := text.set(times.is_not_null(), None)).count():
        return times
    tidy = text.str.replace(r"^(\d{4}-\d\d-\d\d)[Tt]", "$1 ").str.replace(r" ?(UTC|GMT)$", " +0000")
    either_way = tidy.str.contains(_DAY_AND_MONTH).fill_null(False)
    dated = tidy.str.contains(r"\d{4}").fill_null(False)  # %Y would take "03"
    plain = [date + clock for date in _PLAIN_DATES for clock in _CLOCKS]
    times = times.fill_null(_any_of(tidy.set(either_way | ~dated, None), [*_ZONED, *plain], zone))
    if either_way.any():
        times = times.fill_null(_day_or_month_first(tidy.set(~either_way, None), place, zone))
    return times


def _any_of(text: pl.Series, spellings: list[str], zone: str) -> pl.Series:
    times = pl.repeat(None, len(text), dtype=_TIME, eager=True)
    while len(left := text.filter(times.is_null()).drop_nulls()):
        # A few values pick the spelling, so that a long column is not parsed forty times.
        examples = left.gather_every(len(left) // _EXAMPLES + 1)
        fitting = next((s for s in spellings if _parse(examples, s, zone).count()), None)
        if fitting is None:
            break
        times = times.fill_null(_parse(text, fitting, zone))
        spellings = [spelling for spelling in spellings if spelling != fitting]
    return times


def _parse(text: pl.Series, spelling: str, zone: str) -> pl.Series:
    try:
        times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise ZooError(f"--time-format {spelling!r} is not usable: {error}") from None
    return _in_utc(times, "UTC" if spelling == "%s" else zone)


def _in_utc(times: pl.Series, zone: str) -> pl.Series:
    if times.dtype != _TIME:
        times = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return times.dt.convert_time_zone("UTC")


def _day_or_month_first(text: pl.Series, place: Place, zone: str) -> pl.Series:
    slashed = text.str.replace(_DAY_AND_MONTH, "$1/$2/$3")
    slashed = slashed.str.replace(r"^(\d+/\d+)/([0-6]\d)\b", "${1}/20${2}")
    slashed = slashed.str.replace(r"^(\d+/\d+)/(\d\d)\b", "${1}/19${2}")
    day_first, month_first = (
        _any_of(slashed, [f"{order}/%Y{clock}" for clock in _CLOCKS], zone)
        for order in ("%d/%m", "%m/%d")
    )
    both_fit = day_first.null_count() == month_first.null_count() == text.null_count()
    if both_fit and len(differing := (day_first != month_first).arg_true()):
        example = text[differing[0]]
        first, _, year = re.findall(r"\d+", example)[:3]
        mark = example[len(first)]
        rest = mark + ("%Y" if len(year) == 4 else "%y") + ("," if "," in example else "")
        rest += next(
            (c for c in _CLOCKS if _parse(pl.Series([example]), f"%d{mark}%m{rest}{c}", zone)[0]),
            "",
        )
        raise ZooError(
            f"{place(differing[0])}: {example!r} could have the day or the month first. Say which "
            f"with --time-format '%d{mark}%m{rest}' or --time-format '%m{mark}%d{rest}'."
        )
    return min(day_first, month_first, key=pl.Series.null_count)
