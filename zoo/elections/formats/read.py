"""Choosing the reader for a ballot file."""

from pathlib import Path

from zoo.elections.formats.ballot_file import BallotFile
from zoo.elections.formats.blt import HEADER, parse_blt
from zoo.elections.formats.marks import BallotOptions
from zoo.elections.formats.npz import ballots_of, read_arrays
from zoo.elections.formats.preflib import parse_preflib
from zoo.elections.formats.table import read_ballot_table
from zoo.errors import ZooError
from zoo.support.paths import local
from zoo.tables import Layout, Source
from zoo.tables.files import check_archive, decoded_text, expand, first_line, format_of
from zoo.tables.layout import is_path

_PREFLIB = (".soc", ".soi", ".toc", ".toi", ".cat")
_UNREAD = {
    ".abif": "ABIF",
    ".pb": "Pabulib's participatory budgeting",
    ".wmd": "PrefLib's matching",
}


def read_ballots(
    source: Source,
    seed: int = 0,
    device: str | None = None,
    layout: Layout | None = None,
    options: BallotOptions | None = None,
) -> BallotFile:
    """BLT, PrefLib, .npz factors, or a table, going by the file's suffix."""
    layout = layout or {}
    path = expand(local(source))[0] if is_path(source) and not local(source).is_dir() else Path()
    suffix, encoding = format_of(path), layout.get("encoding")
    if suffix in _UNREAD:
        raise ZooError(
            f"{path} is in the {_UNREAD[suffix]} format, which fairzoo does not count. Give ranked "
            "ballots as BLT, as PrefLib's .soi, or as a table."
        )
    headed = suffix in (".csv", ".txt") and HEADER.match(first_line(path, encoding))
    if not headed and suffix not in (".blt", ".npz", *_PREFLIB):
        return read_ballot_table(source, seed, layout, options or BallotOptions())
    if len(expand(local(source))) > 1:
        raise ZooError(f"{source} matches several files. Count one election at a time.")
    if suffix == ".npz":
        check_archive(path)
    text = "" if suffix == ".npz" else decoded_text(path, encoding)
    try:
        if suffix == ".npz":
            return ballots_of(read_arrays(path), seed, device)
        if suffix in _PREFLIB:
            return parse_preflib(text, seed, categories=suffix == ".cat")
        return parse_blt(text, seed, zeros=suffix != ".csv")
    except ZooError as error:
        raise ZooError(f"{path}{',' if str(error).startswith('line') else ':'} {error}") from None
