"""A stream's state as one zip of Parquet tables and JSON, so that it is replaced in one step."""

import io
import json
import zipfile
from dataclasses import asdict, fields
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.support.serial import to_json
from zoo.tables.files import check_archive
from zoo.trending.calendar import Calendar
from zoo.trending.cycle import CycleRunner, Tables
from zoo.trending.ledger import Ledger
from zoo.trending.memory import Memory
from zoo.trending.preferences import keyed
from zoo.trending.settings import TrendSettings
from zoo.trending.stream import Track, TrendStream

FORMAT = 2
FILE = "state.zip"
_HEADER = "stream.json"
_REMEMBERED = ("seen", "uses", "items", "together", "served", "recent")

Stored = dict[str, pl.DataFrame]


def save_stream(stream: TrendStream, path: Path) -> None:
    """Each track has a numbered folder in the zip. The first is everyone's."""
    given = stream.runner.tables
    tables = {f"given/{part.name}": getattr(given, part.name) for part in fields(Tables)}
    header: dict[str, Any] = {"format": FORMAT, "settings": asdict(stream.runner.settings)}
    header |= {"open_cycle": stream.open_cycle, "tracks": []}
    for number, (name, track) in enumerate(stream.tracks.items()):
        memory = track.memory
        figures = {"last_cycle": memory.last_cycle, "usually_active": memory.usually_active}
        header["tracks"].append({"name": name} | figures)
        tables |= {f"{number}/memory/{part}": getattr(memory, part) for part in _REMEMBERED}
        tables |= {f"{number}/model/{part}": table for part, table in memory.model.items()}
        tables |= {f"{number}/ledger/{part}": table for part, table in vars(track.ledger).items()}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_HEADER, to_json(header))
        for name, table in (tables | {"open_events": stream.open_events}).items():
            if table is not None:
                table.write_parquet(buffer := io.BytesIO(), compression="lz4")
                archive.writestr(name, buffer.getbuffer())


def load_stream(folder: Path) -> TrendStream:
    header, tables = _read(folder)
    if header["format"] == 1:
        _add_uses(header, tables)
    settings, given = TrendSettings(**header["settings"]), Tables(**_under("given/", tables))
    stream = TrendStream(CycleRunner(settings, given))
    stream.open_cycle, stream.open_events = header.get("open_cycle"), tables.get("open_events")
    for number, figures in enumerate(header["tracks"]):
        name, parts = figures.pop("name"), _under(f"{number}/", tables)
        memory = Memory(**figures, **_under("memory/", parts), model=_under("model/", parts))  # type: ignore[arg-type]
        stream.tracks[name] = Track(memory, Ledger.of(**_under("ledger/", parts)))
    return stream


def load_ledgers(folder: Path) -> tuple[TrendSettings, dict[str | None, Ledger]]:
    header, tables = _read(folder, "ledger/")
    return TrendSettings(**header["settings"]), {
        track["name"]: Ledger.of(**_under(f"{number}/ledger/", tables))
        for number, track in enumerate(header["tracks"])
    }


def _under(prefix: str, tables: Stored) -> Stored:
    return {name.removeprefix(prefix): t for name, t in tables.items() if name.startswith(prefix)}


def _read(folder: Path, part: str = "") -> tuple[dict[str, Any], Stored]:
    """The header, and the tables with that `part` in their names, where today's format has them."""
    if not (folder / FILE).exists():
        raise ZooError(f"{folder} holds no {FILE}. Give a folder that zoo trends --out wrote.")
    check_archive(folder / FILE)
    try:
        with zipfile.ZipFile(folder / FILE) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT:
                raise ZooError(f"{folder} has state format {header['format']}. Upgrade fairzoo.")
            names = [name for name in archive.namelist() if name != _HEADER and part in name]
            tables = {name: pl.read_parquet(archive.read(name)) for name in names}
            if header["format"] == 1:
                header["settings"]["min_accounts"] = 2
                header["tracks"] = [{"name": None, "last_cycle": header["last_cycle"]}]
                tables = {_moved_from_format_1(name): table for name, table in tables.items()}
            return header, tables
    except (KeyError, ValueError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise ZooError(f"{folder / FILE} is damaged ({error!r}). Run the log again.") from None


def _moved_from_format_1(name: str) -> str:
    if name in ("users", "platform", "truth"):
        return f"given/{name}"
    if name in _REMEMBERED:
        return f"0/memory/{name}"
    return name if name == "open_events" else f"0/{name}"


def _add_uses(header: dict[str, Any], tables: Stored) -> None:
    """Format 1 kept two users of each item, and no names. The model and the ledger know more."""
    if (items := tables.get("0/memory/items")) is None:
        return
    calendar = Calendar(header["settings"]["every"], header["settings"]["timezone"])
    uses = [items.select("item", "cycle", user=end).drop_nulls() for end in ("low", "high")]
    uses.append(recent := tables["0/memory/recent"])
    if header["settings"]["model"]["name"] == "neighbours":
        age = (pl.col("age") / (calendar.length / timedelta(days=1))).round().cast(pl.Int64)
        uses.append(tables["0/model/habits"].with_columns(cycle=header["last_cycle"] - age))
    columns = ["user", "item", "cycle"]
    latest = (
        pl.concat(part.select(columns).drop_nulls() for part in uses).group_by(columns[:2]).max()
    )
    tables["0/memory/uses"] = latest.with_columns(stance=pl.lit(1, pl.Int8))
    listed = [tables[f"0/ledger/{name}"]["item"] for name in ("winners", "losers")]
    names = pl.concat([*listed, recent["name"]]).drop_nulls().unique()
    items = items.join(pl.DataFrame({"item": keyed(names), "name": names}), "item", "left")
    tables["0/memory/items"] = items.with_columns(usual=0.0).select(Memory().items.columns)
