from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import zoo
from tests.helpers import zoo_process
from zoo import registry
from zoo.simulation import Platform, simulate_ratings
from zoo.simulation.wording import DISLIKED
from zoo.support.hashing import text_keys
from zoo.trending import Activity
from zoo.trending.preferences import keyed
from zoo.trending.ratings import as_ratings

NOW = datetime(2024, 3, 5, tzinfo=UTC)


def activity(events):
    events = events.with_columns(
        keyed(events["user"]), keyed(events["item"]), time=datetime(2024, 3, 4, tzinfo=UTC)
    )
    return Activity(events, NOW, 1.0, 90.0, 0)


def scores(model, events, users, items):
    """The model's scores, in the order of these names."""
    model.update(cycle := activity(events))
    voters, candidates = text_keys(users), text_keys(items)
    inferred = model.infer(cycle, np.sort(voters), np.sort(candidates))
    return (inferred.voters @ inferred.items.T)[voters.argsort().argsort()][
        :, candidates.argsort().argsort()
    ]


@pytest.mark.parametrize("name", ["svd", "nmf"])
def test_factors_beat_the_biases_on_held_out_ratings(name):
    ratings = simulate_ratings(ratings=40_000)
    model, test = registry.create("preferences", name), ratings[-3000:]
    model.update(activity(ratings[:-3000]))
    errors = (
        model.predict(text_keys(test["user"]), text_keys(test["item"])) - test["value"].to_numpy()
    )
    value = pl.col("value")
    biases_alone = ratings.select(
        (value - value.mean().over("user") - value.mean().over("item")).std()
    ).item()
    assert np.sqrt(np.mean(errors**2)) < biases_alone - 0.03
    assert (model.state["items"]["vector"].to_numpy()[:, 1:].min() >= 0) == (name == "nmf")


@pytest.mark.parametrize("spec", ["svd", "nmf", "nmf:value=duration", "svd:value=count"])
@pytest.mark.parametrize("values", [[3, 3, 3], [0, 0, 0], [1, 5, 2]])
def test_lone_and_equal_ratings_give_no_nan(spec, values):
    events = pl.DataFrame({"user": [*"aab"], "item": [*"xyz"], "value": np.array(values, float)})
    assert np.isfinite(scores(registry.create("preferences", spec), events, "abc", "xyz")).all()


def test_an_actual_rating_replaces_the_predicted_one():
    fans = [
        (f"u{n}", item, rating, "2024-03-04")
        for n in range(30)
        for item, rating in (("x", 5), ("y", 4))
    ]
    today = [(user, item, 4, "2024-03-05") for user in "uvw" for item in "xy"]
    events = pl.DataFrame(
        [*fans, ("odd", "x", 3, "2024-03-04"), *today],
        ["user", "item", "value", "time"],
        orient="row",
    )
    contest = zoo.trends(events, model="svd", k=1)._stream.tracks[None].latest
    first = contest.profile.top(1)[contest.voters == text_keys(["odd"]), 0]
    assert contest.profile.names[first[0]] == "y"


def test_reading_times_become_quintiles_of_the_share_of_the_items_mean():
    mine, others = np.arange(10, 0, -1.0) * 100, np.arange(10, 0, -1.0) ** 2 * 100
    totals = pl.DataFrame(
        {"user": ["me"] * 10 + ["other"] * 10, "item": [*range(10)] * 2, "value": [*mine, *others]}
    )
    assert as_ratings(totals, "duration")[:10].to_list() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert as_ratings(totals, "count")[:10].to_list() == [5, 5, 4, 4, 3, 3, 2, 2, 1, 1]


def test_experts_is_equation_4(tmp_path):
    rng = np.random.default_rng(0)
    follows, knows, uses = (rng.random(shape) < 0.4 for shape in ((20, 12), (12, 5), (12, 8)))

    follows[:, 0] = knows[0, 0] = True

    def table(matrix, *columns):
        return pl.DataFrame(
            {name: [f"{name[0]}{n}" for n in at] for name, at in zip(columns, matrix.nonzero())}
        )

    table(follows, "user", "expert").write_csv(tmp_path / "f.csv")
    table(knows, "expert", "topic").write_csv(tmp_path / "k.csv")
    model = registry.create(
        "preferences", f"experts:follows={tmp_path}/f.csv,expertise={tmp_path}/k.csv"
    )
    events = table(uses, "expert", "item").rename({"expert": "user"})
    found = scores(model, events, [f"u{n}" for n in range(20)], [f"i{n}" for n in range(8)])

    interests, counts = follows * 1.0 @ knows, uses.T * 1.0 @ knows
    jaccard = np.array([[(a & b).sum() / (a | b).sum() for a in knows.T] for b in knows.T])
    tf_idf = counts / counts.sum(1, keepdims=True) * (np.log(9 / (1 + (counts > 0).sum(0))) + 1)
    assert found == pytest.approx(interests / interests.sum(1, keepdims=True) @ jaccard @ tf_idf.T)


def test_content_places_a_newborn_hashtag():
    texts = [
        "My rent went up again",
        "What a goal in the final",
        "Landlords and housing costs",
        "Football tonight",
    ]
    events = pl.DataFrame({"user": [*"abcd"], "item": [None, None, "#one", "#two"], "text": texts})
    assert scores(registry.create("preferences", "content"), events, "ab", ["#one", "#two"]).argmax(
        1
    ).tolist() == [0, 1]


def test_posting_more_does_not_move_anyone_elses_ballot():
    town = Platform(size=300, days=5, push_days=2, pushes=1)
    loud = pl.concat([town.events, *[town.events.filter(item=DISLIKED)] * 200])
    quiet, shouted = (zoo.trends(events, rules=["stv"]).winners for events in (town.events, loud))
    assert quiet.equals(shouted)


def test_under_strict_half_a_quota_of_imitators_elects_nothing():
    town = Platform(pushers=90, pushes=3, imitate=True)
    elected = zoo.trends(
        town.events, rules=["stv", "plurality"], model="neighbours:strict=true"
    ).winners
    assert set(elected.filter(item=DISLIKED)["rule"]) == {"plurality"}


@pytest.mark.slow
def test_factors_train_on_two_processes(cli, tmp_path):
    fitted = zoo_process(
        "fit",
        "--config=nmf",
        "--trainer.devices=2",
        "--data.batch_size=499",
        "--out=run",
        cwd=tmp_path,
    )
    alone = cli("validate", "--run=run")["metrics"]
    assert alone["preferences/rmse"] < 0.9
    assert {name: fitted["metrics"][name] for name in alone} == pytest.approx(alone, abs=1e-5)
    assert "election/stv/satisfaction" in alone
    assert len(cli("elect", "run/factors.npz")["winners"]) == 10
