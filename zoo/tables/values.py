"""Text cells to times, numbers and labels. What cannot be read is refused, by row."""

from zoneinfo import ZoneInfo

import polars as pl

from zoo.errors import ZooError
from zoo.tables.layout import Layout

_TIME = pl.Datetime("us", "UTC")
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_ZONED = (
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M%#z",
    "%a %b %d %H:%M:%S %z %Y",  # Twitter
    "%a, %d %b %Y %H:%M:%S %z",  # e-mail and RSS
)
_PLAIN_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d, %Y", "%d-%B-%Y")
_EXCEL_1970, _EXCEL_DAYS = 25_569, (29_000, 73_000)  # the second is 1979 to 2099
_TRUE = ("1", "true", "t", "yes", "y")
_FALSE = ("0", "false", "f", "no", "n")


def stripped(column: str) -> pl.Expr:
    return pl.col(column).str.strip_chars().replace("", None)


def respelled(labels: pl.Expr, counts: pl.DataFrame) -> pl.Expr:
    """Labels that differ only in case, spacing, Unicode form or a full stop take the commonest.

    `counts` has each `spelling` and its `len`; a label that it lacks becomes null.
    """
    tidy = stripped("spelling").str.normalize("NFC")
    folded = tidy.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    known = counts.with_columns(tidy=tidy, folded=folded.str.strip_suffix(".")).drop_nulls()
    known = known.with_columns(pl.col("len").sum().over("tidy")).sort(
        "len", "tidy", descending=True
    )
    usual = known.select(pl.col("tidy").first().over("folded")).to_series()
    return labels.replace_strict(known["spelling"], usual, default=None, return_dtype=pl.String)


def refuse_unread(
    text: pl.Series, parsed: pl.Series, table: str, remedy: str, first_row: int = 0
) -> pl.Series:
    unread = (parsed.is_null() & text.is_not_null()).arg_true()
    if len(unread):
        row = unread[0]
        raise ZooError(
            f"{table}, data row {first_row + row + 1}: "
            f"cannot read the {text.name} {text[row][:60]!r}. {remedy}"
        )
    return parsed.alias(text.name)


def parse_labels(text: pl.Series, table: str, first_row: int = 0) -> pl.Series:
    text = text.str.strip_chars().replace("", None)
    spellings = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
    labels = text.str.to_lowercase().replace_strict(
        spellings, default=None, return_dtype=pl.Boolean
    )
    return refuse_unread(
        text, labels, table, "Write yes or no, 1 or 0, or leave it empty.", first_row
    )


def parse_numbers(text: pl.Series, table: str) -> pl.Series:
    text = text.str.strip_chars().replace(["", "NA", "N/A", "n/a", "NaN", "nan", "null"], None)
    # "3,5" can only be a decimal comma; "3,500" could be either, and is refused.
    numbers = text.str.replace(r"^(-?\d+),(\d{1,2}|\d{4,})$", "${1}.${2}").cast(float, strict=False)
    numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    return refuse_unread(text, numbers, table, "Write a plain number, as in 1234.5.")


def checked_zone(name: str | None) -> str:
    try:
        return ZoneInfo(name or "UTC").key
    except (KeyError, ValueError, OSError):
        raise ZooError(f"{name!r} is not a time zone. Use a name such as Europe/Oslo.") from None


def parse_times(text: pl.Series, table: str, layout: Layout) -> pl.Series:
    """Times in UTC. Those written without an offset are in `timezone`, by default UTC."""
    text = text.str.strip_chars().replace("", None)
    zone = checked_zone(layout.get("timezone"))
    remedy = "Write ISO 8601, or give the spelling with --time-format, as in '%d/%m/%Y %H:%M'."
    spelled, days = layout.get("time_format"), text.cast(float, strict=False)
    if spelled == "excel":
        wall = ((days - _EXCEL_1970) * 86_400).round() * 10**6
        times = wall.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        return refuse_unread(text, _in_utc(times, zone), table, remedy)
    if spelled:
        return refuse_unread(text, _first_match(text, [spelled], zone), table, remedy)
    if days.count() and days.is_between(*_EXCEL_DAYS).all():
        raise ZooError(
            f"{table}: times such as {text.drop_nulls()[0]} could be a spreadsheet's days or "
            "seconds since 1970. Say which with --time-format excel, or --time-format %s."
        )

    times = _epochs(text)
    if times.null_count() == text.null_count():
        return times.alias(text.name)
    tidy = text.str.replace(r"^(\d{4}-\d\d-\d\d)[Tt]", "$1 ").str.replace(r" ?(UTC|GMT)$", " +0000")
    dated = tidy.set(~tidy.str.contains(r"\d{4}").fill_null(False), None)  # %Y would take "03"
    plain = [date + clock for date in _PLAIN_DATES for clock in _CLOCKS]
    times = times.fill_null(_first_match(dated, [*_ZONED, *plain], zone))
    if times.null_count() > text.null_count():
        times = times.fill_null(
            _day_or_month_first(tidy.set(times.is_not_null(), None), table, zone)
        )
    return refuse_unread(text, times, table, remedy)


def _epochs(text: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds: each spans its own range of digits."""
    number = pl.lit(text).cast(float, strict=False)
    size = number.abs()
    per_unit = pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3)
    per_unit = per_unit.when(size < 1e17).then(1.0).when(size < 1e19).then(1e-3)
    times = pl.select((number * per_unit).round().cast(pl.Int64, strict=False).cast(_TIME))
    if pl.select(size.is_between(19000101, 21001231).all() & size.is_not_null().any()).item():
        return text.str.to_datetime("%Y%m%d", time_unit="us", time_zone="UTC", strict=False)
    return times.to_series()


def _first_match(text: pl.Series, spellings: list[str], zone: str) -> pl.Series:
    times = pl.repeat(None, len(text), dtype=_TIME, eager=True)
    while spellings and len(left := text.filter(times.is_null()).drop_nulls()):
        # One value picks the spelling, so that a long column is not parsed thirty times.
        fitting = next((s for s in spellings if _parse(left[:1], s, zone)[0] is not None), None)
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


def _day_or_month_first(text: pl.Series, table: str, zone: str) -> pl.Series:
    slashed = text.str.replace(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d),?", "$1/$2/$3")
    year = "%Y" if slashed.str.contains(r"/\d{4}").any() else "%y"
    day_first, month_first = (
        _first_match(slashed, [f"{order}/{year}{clock}" for clock in _CLOCKS], zone)
        for order in ("%d/%m", "%m/%d")
    )
    both_fit = day_first.null_count() == month_first.null_count() == text.null_count()
    if both_fit and len(differing := (day_first != month_first).arg_true()):
        raise ZooError(
            f"{table}, data row {differing[0] + 1}: {text[differing[0]]!r} could have the day or "
            "the month first. Say which with --time-format, as in '%d/%m/%Y %H:%M'."
        )
    return min(day_first, month_first, key=pl.Series.null_count)
