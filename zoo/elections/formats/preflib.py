"""PrefLib's ordinal (soc, soi, toc, toi) and categorical (cat) files."""

import re

from zoo.elections.formats.ballot_file import NUMBER, BallotFile, BallotList, whole_number
from zoo.errors import ZooError

_PLAIN_BALLOT = rf"^{NUMBER} *: *{NUMBER}( *, *{NUMBER})*$"
_RANK = re.compile(r"\{([^{}]*)\}|([^,\s]+)")


def parse_preflib(text: str, seed: int, *, categories: bool = False) -> BallotFile:
    lines = [line.strip() for line in text.split("\n")]
    entries = (line[1:].partition(":") for line in lines if line.startswith("#"))
    header = {" ".join(key.upper().split()): value.strip() for key, _, value in entries}
    if "NUMBER ALTERNATIVES" not in header:
        raise ZooError("A PrefLib file needs the line '# NUMBER ALTERNATIVES: N'. Add it.")
    ballots = BallotList(whole_number(header["NUMBER ALTERNATIVES"], "NUMBER ALTERNATIVES"))
    approving: list[int] = []
    first = next((at for at, line in enumerate(lines) if line and line[0] != "#"), 0)
    first = first if categories else ballots.add_plain(lines, first, _PLAIN_BALLOT)
    for number, line in enumerate(lines[first:], first + 1):
        if not line or line.startswith("#"):
            continue
        try:
            weight, colon, order = line.partition(":")
            if not colon:
                raise ZooError("Write a ballot as 'COUNT: 1,2,{3,4}'.")
            if "{" not in order and not categories:
                ballots.add(weight.strip(), order.replace(",", " ").split())
                continue
            ranks = [(tie or one).replace(",", " ").split() for tie, one in _RANK.findall(order)]
            approving.append(len(ranks[0]) if ranks else 0)
            named = ballots.numbers([token for rank in ranks for token in rank])
            # Tying all the rest for last place says the same as leaving them out.
            if len(ranks) > 1 and len(named) == ballots.candidates and len(ranks[-1]) > 1:
                ranks.pop()
            tokens = [token for rank in ranks for token in rank]
            ballots.add(weight.strip(), tokens, [*map(len, ranks)])
        except ZooError as error:
            raise ZooError(f"line {number}: {error}") from None

    found = sum(ballots.weights)
    if whole_number(header.get("NUMBER VOTERS", str(found)), "NUMBER VOTERS") != found:
        raise ZooError(
            f"The header promises {header['NUMBER VOTERS']} voters, but the ballots add up to "
            f"{found}. The file may be cut short; if not, correct NUMBER VOTERS."
        )
    numbers = range(1, ballots.candidates + 1)
    names = [header.get(f"ALTERNATIVE NAME {number}", str(number)) for number in numbers]
    profile = ballots.profile(names, seed, approving if categories else None)
    return BallotFile(profile, title=header.get("TITLE", ""))
