import io
import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.elections.reference import count
from zoo.elections.formats import read_ballots
from zoo.errors import ZooError

BLT = '3 1\n4 1 2 0\n3 2 0\n2 3 2 1 0\n0\n"Ann"\n"Bob"\n"Cy"\n"Title"\n'
NAMES = "# NUMBER ALTERNATIVES: 3\n" + "".join(
    f"# ALTERNATIVE NAME {n}: {x}\n" for n, x in enumerate(["Ann", "Bob", "Cy"], 1)
)
SAME_ELECTION = {
    "plain.blt": BLT,
    "noted.BLT": "# a note\r\n"
    + BLT.replace("3 2 0\n", "(id7) 3 2\n - 0 # why\n\n").replace("\n", "\r\n"),
    "one line.blt": '3 1\n4 1 2 0 3 2 0 2 3 2 1 0 0\n"Ann" "Bob" "Cy" "Title"',
    "archive.csv": "3,1,\n4,1,2,\n3,2,\n2,3,2,1,\n"
    '"Candidate 1","Ann",\n"Candidate 2","Bob",\n"Candidate 3","Cy",\n"T",',
    "short.soi": NAMES + "4: 1,2\n3: 2\n2: 3, 2, 1\n",
    "rest tied.toi": NAMES + "4: 1,2\n3: 2,{1,3}\n2: 3,2,{1}\n",
    "wide.csv": "Poll\nWeight;Rank 1;Rank 2;Rank 3\n4;Ann;Bob;\n3;; Bob;\n\n2;Cy;BOB.;Ann\n",
    "choices.csv": "Poll, May\n1st choice,2nd choice,3rd choice\n"
    + "Ann,Bob,\n" * 4
    + "Bob,,\n" * 3
    + "Cy,Bob,Ann\n" * 2,
    "long.tsv": "voter\titem\trank\tcount\na\tAnn\t1\t4\nc\tBob\t2\t2\n"
    "a\tBob\t2\t4\nb\tBob\t1\t3\nc\tAnn\t3\t2\nc\tCy\t1\t2\n",
}


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_ballots(tmp_path / name)


@pytest.mark.parametrize("name", SAME_ELECTION)
def test_one_election_in_every_format(tmp_path, name):
    election = count("stv", read(tmp_path, name, SAME_ELECTION[name]).profile, 1)
    assert election.names == ["Ann", "Bob", "Cy"]
    assert [tallies.tolist() for _, tallies in election.sheet()] == [[4, 3, 2], [4, 5, 0]]


def test_equal_ranks_are_approved_together_and_otherwise_refused(tmp_path):
    profile = read(tmp_path, "a.blt", BLT.replace("4 1 2 0", "4 1=3 2 0")).profile
    assert count("approval:depth=1", profile, 1).count.rounds[0].tallies.tolist() == [4, 3, 6]
    for rule in ("stv", "borda", "plurality", "meek", "bloc"):
        with pytest.raises(ZooError, match="Ballot 1 has equal ranks"):
            count(rule, profile, 1)
    assert count("stv", profile, 1, withdrawn=[2]).winners == [1]


def test_a_categorical_ballot_approves_its_first_category(tmp_path):
    profile = read(tmp_path, "a.cat", NAMES + "4: {1,2},3\n3: {},{1,2,3}\n2: 3,{1,2}\n").profile
    assert count("approval", profile, 1).count.rounds[0].tallies.tolist() == [4, 4, 2]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.blt", "1000000000 1\n", "line 1: 1,000,000,000 candidates"),
        ("a.soi", "# NUMBER ALTERNATIVES: 1000000000\n", "1,000,000,000 candidates"),
        ("a.blt", BLT.replace("3 2 0", "3 9 0"), "line 3: There is no candidate 9"),
        ("a.blt", BLT.replace("3 2 0", "3 2 2 0"), "line 3: A candidate is named twice"),
        ("a.blt", BLT.replace("3 2 0", "0.5 2 0"), "line 3: A ballot's weight"),
        ("a.blt", BLT[:18], "never end"),
        ("a.soi", "# NUMBER VOTERS: 9\n" + NAMES + "4: 1\n", "cut short"),
        ("a.csv", "who,what\na,b\n", "not a table of ballots"),
        ("a.npz", pickle.dumps([1]), "not a whole"),
    ],
)
def test_bad_ballots_are_named(tmp_path, name, content, message):
    with pytest.raises(ZooError, match=rf"{name}.*{message}"):
        read(tmp_path, name, content)


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def test_an_npz_is_never_unpickled(tmp_path):
    with pytest.raises(ZooError, match="plain arrays"):
        read(tmp_path, "a.npz", npz(voters=np.array([print], object), items=np.eye(2)))


SEEDS = SAME_ELECTION | {
    "a.cat": NAMES + "4: {1,2},3\n",
    "a.npz": npz(voters=np.eye(2), items=np.eye(2)),
}
NOISE = st.binary(max_size=6) | st.text('0123456789 ,=-{}[]"#:\n()', max_size=25).map(str.encode)


@settings(max_examples=1200)
@given(
    st.sampled_from(list(SEEDS)),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), NOISE), max_size=3),
)
def test_any_bytes_give_a_result_or_our_own_error(tmp_path_factory, name, edits):
    content = bytearray(SEEDS[name] if name.endswith("npz") else SEEDS[name].encode())
    for where, length, noise in edits:
        start = int(where * len(content))
        content[start : start + (len(noise) if name.endswith("npz") else length)] = noise
    with suppress(ZooError):
        file = read(tmp_path_factory.getbasetemp(), name, bytes(content))
        assert len(count("approval", file.profile, 1, withdrawn=file.withdrawn).winners) == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.lists(st.integers(1, 4), max_size=3)), max_size=8))
def test_ballots_read_in_bulk_equal_those_read_line_by_line(tmp_path_factory, ballots):
    def outcome(name, text):
        try:
            profile = read(tmp_path_factory.getbasetemp(), name, text).profile
        except ZooError as error:
            return str(error)
        return profile.weights.tolist(), profile.top(3).tolist()

    def blt(gap):
        lines = "".join(gap.join(map(str, [w, *ranks, 0])) + "\n" for w, ranks in ballots)
        return outcome("a.blt", f'3 1\n{lines}0\n"a" "b" "c"')

    def preflib(gap):
        lines = "".join(f"{w}:{gap}{','.join(map(str, ranks))}\n" for w, ranks in ballots)
        return outcome("a.soi", NAMES + lines)

    assert (blt(" "), preflib(" ")) == (blt("\t"), preflib("\t"))  # a tab is not plain
