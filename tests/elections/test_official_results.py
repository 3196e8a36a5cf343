import json

import pytest

from tests.elections.reference import count
from zoo.elections.formats import read_ballots
from zoo.errors import ZooError

DROOP_OPTIONS = {"droop/42t.blt": "tie", "droop/meek/eq1.blt": "nick", "droop/meek/eq2.blt": "nick"}


@pytest.fixture(scope="module")
def expected(real_data):
    return json.loads((real_data / "ballots/expected.json").read_text())["files"]


@pytest.mark.parametrize(
    ("folder", "results", "sheets"),
    [
        ("scotland2017", 358, 315),
        ("scotland_formats", 27, 0),
        ("droop", 40, 0),
        ("preflib", 187, 0),
    ],
)
def test_every_recorded_result(real_data, expected, folder, results, sheets):
    wrong = []
    for name, known in expected.items():
        if not name.startswith(folder + "/") or name in DROOP_OPTIONS:
            continue
        file = read_ballots(real_data / "ballots" / name)
        assert file.profile.candidates == known["candidates"]
        assert known["voters"] in (file.profile.voters, file.profile.weights.sum())  # blank ballots
        assert all(name and '"' not in name for name in file.profile.names) or folder == "preflib"
        for rule, result in known["results"].items():
            election = count(rule, file.profile, known["seats"], withdrawn=file.withdrawn)
            results -= 1
            if sorted(item + 1 for item in election.winners) != result["winners"]:
                wrong.append((name, rule))
            if result.get("stages_agree_with_droop") == "exact":
                sheets -= 1
                stages = [[f"{tally:.5f}" for tally in tallies] for _, tallies in election.sheet()]
                if stages != result["stages"] or election.count.quota != result["quota"]:
                    wrong.append((name, "stages", len(stages), len(result["stages"])))
    assert not wrong
    assert (results, sheets) == (0, 0)


@pytest.mark.parametrize(("name", "option"), DROOP_OPTIONS.items())
def test_droops_own_options_are_refused_by_name(real_data, name, option):
    with pytest.raises(ZooError, match=rf"line 2.*\[{option}\]"):
        read_ballots(real_data / "ballots" / name)


@pytest.mark.parametrize(("rule", "winners"), [("stv", {1, 4}), ("plurality", {1, 5})])
def test_the_papers_table_1(real_data, rule, winners):
    file = read_ballots(real_data / "ballots/paper_table1.blt")
    assert {item + 1 for item in count(rule, file.profile, file.seats).winners} == winners
