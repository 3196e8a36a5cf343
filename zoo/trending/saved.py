"""A stream's state as one zip of Parquet tables and JSON, so that it is replaced in one step."""

import io
import json
import zipfile
from dataclasses import asdict, fields
from pathlib import Path

import polars as pl

from zoo.errors import ZooError
from zoo.support.serial import to_json
from zoo.tables.files import check_archive
from zoo.trending.cycle import CycleRunner, Memory
from zoo.trending.ledger import Ledger
from zoo.trending.settings import TrendSettings
from zoo.trending.stream import TrendStream

FORMAT = 1
FILE = "state.zip"
_HEADER = "stream.json"
_GIVEN, _REMEMBERED = ("users", "platform", "truth"), ("seen", "items", "recent")


def save_stream(stream: TrendStream, path: Path) -> None:
    tables = {name: getattr(stream.runner, name) for name in _GIVEN}
    tables |= {name: getattr(stream.memory, name) for name in _REMEMBERED}
    tables |= {f"model/{name}": table for name, table in (stream.memory.model or {}).items()}
    tables |= {f"ledger/{part.name}": getattr(stream.ledger, part.name) for part in fields(Ledger)}
    header = {
        "format": FORMAT,
        "settings": asdict(stream.runner.settings),
        "last_cycle": stream.memory.last_cycle,
    }
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_HEADER, to_json(header))
        for name, table in (tables | {"open_events": stream.open_events}).items():
            if table is not None:
                table.write_parquet(buffer := io.BytesIO(), compression="lz4")
                archive.writestr(name, buffer.getbuffer())


def load_stream(folder: Path) -> TrendStream:
    header, tables = _read(folder)
    runner = CycleRunner(TrendSettings(**header["settings"]), *map(tables.get, _GIVEN))
    stream = TrendStream(runner)
    seen, items, recent = map(tables.get, _REMEMBERED)
    stream.memory = Memory(header["last_cycle"], seen, items, recent, _under("model/", tables))
    stream.open_events = tables.get("open_events")
    stream.ledger = Ledger(**_under("ledger/", tables))
    return stream


def load_ledger(folder: Path) -> tuple[TrendSettings, Ledger]:
    header, tables = _read(folder, "ledger/")
    return TrendSettings(**header["settings"]), Ledger(**_under("ledger/", tables))


def _under(prefix: str, tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    return {name.removeprefix(prefix): t for name, t in tables.items() if name.startswith(prefix)}


def _read(folder: Path, prefix: str = "") -> tuple[dict, dict[str, pl.DataFrame]]:
    if not (folder / FILE).exists():
        raise ZooError(f"{folder} holds no {FILE}. Give a folder that zoo trends --out wrote.")
    check_archive(folder / FILE)
    try:
        with zipfile.ZipFile(folder / FILE) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT:
                raise ZooError(f"{folder} has state format {header['format']}. Upgrade fairzoo.")
            names = [
                name for name in archive.namelist() if name != _HEADER and name.startswith(prefix)
            ]
            return header, {name: pl.read_parquet(archive.read(name)) for name in names}
    except (KeyError, ValueError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise ZooError(f"{folder / FILE} is damaged ({error!r}). Run the log again.") from None
