import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from tests.elections.reference import SPECS, count, sheet
from zoo.elections import FactorProfile, OwnVotes, RankedProfile, factors
from zoo.elections.metrics import measure
from zoo.errors import ZooError

KINDS = ["gaussian", "float64", "near ties", "many ties", "sparse"]


@pytest.fixture
def compiled(monkeypatch):
    """Send small electorates down the large ones' path, in many blocks."""
    monkeypatch.setattr(factors, "SMALL_ENTRIES", 0)
    monkeypatch.setattr(factors, "CACHED_ENTRIES", 2**11)
    monkeypatch.setattr(factors, "JOB_ENTRIES", 2**14)


def electorate(kind, own=False, **options):
    rng = np.random.default_rng(1)
    voters, items = rng.normal(size=(400, 7)), rng.normal(size=(75, 7))
    if kind == "near ties":
        items = items[:15].repeat(5, axis=0) * (1 + 1e-7 * rng.normal(size=items.shape))
    if kind in ("many ties", "sparse"):
        voters, items = voters > 1, items > 0.5
    if kind != "float64":
        voters, items = voters.astype(np.float32), items.astype(np.float32)
    if own:
        rows, voted = np.nonzero(rng.random((400, 75)) < 0.01)
        options["own"] = OwnVotes.of(
            400, rows, voted, rng.integers(0, 3, len(rows)), rng.integers(0, 3, len(rows)) * 1.0
        )
    weights = rng.integers(1, 4, 400)
    matrix = sparse.csr_array(voters) if kind == "sparse" else voters
    return FactorProfile(matrix, items, None, weights, **options), voters.astype(float) @ items.T


def all_rankings(profile):
    return np.concatenate([block.rankings for block in profile.rankings()])


@pytest.mark.parametrize("kind", KINDS)
def test_rankings_follow_the_scores_and_every_path_agrees(compiled, kind):
    profile, scores = electorate(kind)
    rankings, votes = all_rankings(profile), profile.lengths > 0
    assert (np.diff(np.take_along_axis(scores, rankings, 1))[votes] <= 1e-14).all()
    assert (votes == (np.ptp(scores, axis=1) > 0)).all()

    for profile in (electorate(kind)[0], electorate(kind, own=True)[0]):
        written = RankedProfile.from_rankings(all_rankings(profile), profile.names)
        among = np.arange(75) % 3 > 0
        for depth in (1, 6, 40, 80):
            assert (profile.top(depth, among=among) == written.top(depth, among=among)).all()
        found, expected = (
            np.concatenate([p for _, p in each.positions(range(75))]) for each in (profile, written)
        )
        assert (found == expected).all()


@pytest.mark.parametrize("kind", ["gaussian", "near ties", "many ties"])
@pytest.mark.parametrize("spec", [spec for spec in SPECS if spec not in ("weighted", "distinct")])
def test_factors_count_as_their_sorted_rankings(compiled, kind, spec):
    profile, _ = electorate(kind)
    written = RankedProfile.from_rankings(all_rankings(profile), profile.names, profile.weights)
    written.voter_keys = profile.voter_keys
    assert sheet(count(spec, profile, 5)) == sheet(count(spec, written, 5))


@pytest.mark.parametrize("kind", KINDS)
def test_block_size_and_threads_are_immaterial(kind, request):
    small = sheet(count("stv", electorate(kind, own=True)[0], 8, veto=40))
    request.getfixturevalue("compiled")
    for threads in (1, 2):
        with threadpool_limits(threads):
            assert sheet(count("stv", electorate(kind, own=True)[0], 8, veto=40)) == small


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_the_torch_path_gives_the_same_count(compiled, kind):
    torch = pytest.importorskip("torch")
    on_device, _ = electorate(kind, own=True, device="cuda" if torch.cuda.is_available() else "cpu")
    assert sheet(count("stv", on_device, 5)) == sheet(
        count("stv", electorate(kind, own=True)[0], 5)
    )
    assert "_accelerator" in vars(on_device)


def test_own_votes_head_the_ballot_by_frequency():
    own = OwnVotes.of(3, np.array([0, 0, 2]), np.array([3, 2, 1]), np.array([1, 5, 1]))
    profile = FactorProfile([[1], [1], [0]], [[4], [3], [2], [1]], own=own)
    assert all_rankings(profile).tolist() == [[2, 3, 0, 1], [0, 1, 2, 3], [1, -1, -1, -1]]
    assert profile.votes().tolist() == [0, 1, 5, 1]
    assert count("plurality", profile, 2).count.rounds[0].tallies.tolist() == [0, 1, 1, 0]


def test_identical_voters_split_evenly_over_equal_items_in_any_order(compiled):
    voters = np.array([[1.0, 0]] * 4000 + [[1, 1]] * 50)
    items = np.array([[1.0, 0]] * 4 + [[0, 0]])
    election = count("plurality", FactorProfile(voters, items), 1)
    assert np.allclose(election.count.rounds[0].tallies[:4], 4050 / 4, rtol=0.1)
    assert sheet(count("plurality", FactorProfile(voters[::-1], items), 1)) == sheet(election)


def test_voters_without_a_preference_abstain():
    profile = FactorProfile([[0, 0], [1, 0], [0, 1]], [[5, 1], [5, 2], [5, 3]])
    election = count("stv", profile, 1)
    assert (election.winners, election.voters, election.abstentions) == ([2], 1, 2)
    assert measure(profile, {"stv": [2]})["stv"].satisfaction == 1


def test_without_own_votes_scores_are_the_weighted_votes():
    profile, scores = electorate("gaussian")
    assert profile.votes() == pytest.approx(profile.weights @ scores, abs=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_unusable_numbers_are_refused(bad):
    with pytest.raises(ZooError, match="Row 2 of voters"):
        FactorProfile([[1], [bad]], [[1], [2]])
    with pytest.raises(ZooError, match="Row 1 of items"):
        FactorProfile([[1]], [[bad], [2]])
