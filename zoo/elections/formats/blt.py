"""BLT: a header, ballots that each end in 0, a lone 0, the candidates' names and a title.

Also the comma-separated dialect of the Scottish archive, which leaves the zeros out.
"""

import csv
import re
from collections.abc import Iterator

from zoo.elections.formats.ballot_file import NUMBER, BallotFile, BallotList, whole_number
from zoo.errors import ZooError

HEADER = re.compile(r"\s*\d+[ \t,;]+\d+[ \t,;]*(#.*)?$")
_SPACES = str.maketrans(",;", "  ")
_COMMENT = re.compile(r"#.*|/\*.*?\*/|^\s*\(.*?\)")  # the last is a ballot's own id
_PLAIN_BALLOT = rf"^ *{NUMBER}( +{NUMBER})+ +0 *$"
_OPTION = re.compile(r"\[\s*(\w*)([^\]]*)\]?")


def parse_blt(text: str, seed: int, *, zeros: bool = True) -> BallotFile:
    lines = _Lines(text)
    try:
        return _parse(lines, seed, zeros)
    except ZooError as error:
        raise ZooError(f"line {lines.number}: {error}" if lines.inside else str(error)) from None


class _Lines:
    """The lines that hold something, remembering where they are for error messages."""

    def __init__(self, text: str) -> None:
        self.number, self.inside = 0, True
        self.all = text.split("\n")

    def __iter__(self) -> Iterator[str]:
        while self.number < len(self.all):
            line = self.all[self.number]
            self.number += 1
            if line.strip(" \t,;") and not line.lstrip().startswith("#"):
                yield line


def _parse(lines: _Lines, seed: int, zeros: bool) -> BallotFile:
    header = next((line for line in lines if HEADER.match(line) or line[0].isdigit()), "")
    if not HEADER.match(header):
        raise ZooError("A BLT file starts with the numbers of candidates and seats, as in '5 2'.")
    candidates, seats = (whole_number(token, "The header") for token in _tokens(header)[:2])
    ballots = BallotList(candidates)
    withdrawn: list[int] = []
    trailer: list[str] = []
    pending: list[str] = []  # a ballot may run over several lines, or share one
    for line in lines:
        if option := _OPTION.match(line.lstrip()):
            if option[1] != "withdrawn":
                raise ZooError(
                    f"The option [{option[1]}] is not supported. Write the file without."
                )
            withdrawn += ballots.numbers(option[2].split())
            continue
        tokens = pending + _tokens(line)
        if tokens and tokens[0].startswith("-") and not ballots.weights:
            withdrawn += ballots.numbers([token.removeprefix("-") for token in tokens])
        elif tokens == ["0"]:
            break
        elif not zeros and not line.lstrip()[0].isdigit():
            trailer.append(line)
            break
        elif not zeros:
            _add(ballots, tokens[:-1] if tokens[-1] == "0" else tokens)
        else:
            while "0" in tokens[1:]:
                end = tokens.index("0", 1)
                _add(ballots, tokens[:end])
                tokens = tokens[end + 1 :]
            if tokens == ["0"]:
                break
            pending = tokens
            if len(ballots.weights) == 1 and not pending:  # any withdrawals are behind us
                lines.number = ballots.add_plain(lines.all, lines.number, _PLAIN_BALLOT)
    else:
        raise ZooError("The ballots never end. End each with 0, then add a lone 0 and the names.")

    names, title = _names([*trailer, *lines], candidates)
    lines.inside = False
    return BallotFile(ballots.profile(names, seed), seats, title, [n - 1 for n in withdrawn])


def _tokens(line: str) -> list[str]:
    if "#" in line or "(" in line or "/" in line:
        line = _COMMENT.sub(" ", line)
    return line.translate(_SPACES).split()


def _add(ballots: BallotList, tokens: list[str]) -> None:
    weight, *ranks = tokens
    joined = "".join(ranks)
    if "=" not in joined and "-" not in joined:
        ballots.add(weight, ranks)
        return
    groups = [rank.split("=") for rank in ranks if rank != "-"]  # "-" is a rank left blank
    ballots.add(weight, [token for group in groups for token in group], [*map(len, groups)])


def _names(lines: list[str], candidates: int) -> tuple[list[str], str]:
    if len(lines) < candidates:  # several on a line
        lines = re.findall(r'"[^"]*"', " ".join(lines))
    if len(lines) < candidates:
        raise ZooError(f"Found {len(lines)} names for {candidates} candidates. Give one a line.")
    names = [_name(line) for line in lines[: candidates + 1]]
    return names[:candidates], "".join(names[candidates:])


def _name(line: str) -> str:
    """Name and party come bare, in quotes, in doubled quotes or in CSV cells."""
    if re.match(r'"?Candidate \d+"?,"?\w', line):
        parts = next(csv.reader([line[:10_000]]))[1:]
    else:
        parts = re.sub(r'(?<=")\s*#[^"]*$', "", line).split('"')
    name, *rest = [part for part in (part.strip(" \t,;") for part in parts) if part] or [""]
    return f"{name} ({', '.join(rest)})" if rest else name
