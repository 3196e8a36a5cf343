"""The election engine beside its peers, and beside one matrix product. K is 10."""

import sys
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

import zoo
from benchmarks.common import run_parts, seconds, show
from zoo import registry
from zoo.elections import FactorProfile, Profile, RankedProfile
from zoo.elections.election import Election, hold_election
from zoo.elections.engine.arrays import aligned_block
from zoo.support.parallel import map_threads, slices

KINDS = ("non-negative", "Gaussian", "two camps", "nearly unanimous")


def electorate(
    kind: str, voters: int, items: int = 1000, rank: int = 32
) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(voters)
    draw = rng.random if kind == "non-negative" else rng.standard_normal
    left, right = draw((voters, rank), np.float32), draw((items, rank), np.float32)
    if kind == "two camps":
        left = left / 2 + draw((2, rank), np.float32)[(rng.random(voters) < 0.4) * 1]
    elif kind == "nearly unanimous":
        left = left / 20 + draw(rank, np.float32)
    return left, right


def count(rule: str, profile: Profile) -> Election:
    return hold_election(registry.create("rules", rule), profile, 10)


def blocked_product(voters: np.ndarray, items: np.ndarray) -> float:
    """The quickest way found to multiply the factors, with BLAS's threads or with ours."""

    def product(part: slice, rows: int) -> None:
        out = aligned_block(rows, len(items))
        for block in slices(part.stop - part.start, rows):
            np.matmul(voters[part][block], items.T, out=out[: block.stop - block.start])

    ways = [lambda rows=rows: product(slice(0, len(voters)), rows) for rows in (256, 1024, 4096)]
    ways += [
        lambda rows=rows: list(
            map_threads(lambda part: product(part, rows), slices(len(voters), 2**14))
        )
        for rows in (256, 1024)
    ]
    return min(seconds(way, 3) for way in ways)


def peak_gigabytes(work: object) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e9


def stv() -> None:
    rows = []
    for kind in KINDS:
        factors, row = electorate(kind, 300_000), {"electorate": kind}
        for threads in (1, 2):
            with threadpool_limits(threads):
                ours = seconds(lambda factors=factors: count("stv", FactorProfile(*factors)), 5)
                row |= {
                    f"seconds, {threads} threads": ours,
                    f"products, {threads}": ours / blocked_product(*factors),
                }
        whole = seconds(lambda factors=factors: zoo.elect(FactorProfile(*factors), k=10), 5)
        rows.append(row | {"zoo.elect, products": whole / blocked_product(*factors)})
    show("stv, 300,000 x 1,000 at rank 32, validation included", rows)


def population() -> None:
    factors = electorate("non-negative", 15_000_000)

    def work() -> None:
        count("stv", FactorProfile(*factors))

    show(
        "stv, 15 million x 1,000",
        [{"seconds": seconds(work), "GB beyond the factors": peak_gigabytes(work)}],
    )


def gpu() -> None:
    import torch

    if not torch.cuda.is_available():
        return print("There is no GPU to time.", file=sys.stderr)
    rows = []
    for kind, voters, items, rank in (
        ("Gaussian", 300_000, 1000, 32),
        ("non-negative", 5_000_000, 1000, 32),
        ("non-negative", 1_000_000, 10_000, 128),
    ):
        factors, winners = electorate(kind, voters, items, rank), []
        row = {"electorate": kind, "voters": voters, "items": items, "rank": rank}
        for device in (None, "cuda"):

            def work(
                factors: tuple = factors, device: str | None = device, into: list = winners
            ) -> None:
                into.append(count("stv", FactorProfile(*factors, device=device)).winners)

            row[device or "cpu"] = seconds(work, 2)
        rows.append(row | {"same winners": winners[0] == winners[-1]})
        print(rows[-1], file=sys.stderr)
    return show("Seconds for stv, on every core and with a GPU", rows)


def votekit() -> None:
    from votekit.elections import FastSTV
    from votekit.pref_profile import RankProfile

    rows = []
    for kind in KINDS:
        voters, items = electorate(kind, 300_000, 128)
        rankings = np.argsort(-voters @ items.T)
        names = [f"c{item}" for item in range(128)]
        ours = seconds(
            lambda rankings=rankings: count("stv", RankedProfile.from_rankings(rankings)), 3
        )
        peer_profile, elected = (
            RankProfile(
                df=_votekit_frame(rankings, names), candidates=names, max_ranking_length=128
            ),
            [],
        )
        theirs = seconds(
            lambda p=peer_profile, into=elected: into.append(
                FastSTV(p, n_seats=10, tiebreak="random", simultaneous=False)
            )
        )
        winners = {
            names[item] for item in count("stv", RankedProfile.from_rankings(rankings)).winners
        }
        shared = len(winners & set().union(*elected[0].get_elected()))
        rows.append(
            {
                "electorate": kind,
                "seconds": ours,
                "FastSTV": theirs,
                "ratio": theirs / ours,
                "same winners": shared,
            }
        )
        print(rows[-1], file=sys.stderr)
    show("stv from 300,000 x 128 rankings; building VoteKit's profile is not timed", rows)


def _votekit_frame(rankings: np.ndarray, names: list[str]) -> object:
    import pandas as pd

    singletons = np.array([frozenset([name]) for name in names], object)
    frame = pd.DataFrame(
        singletons[rankings], columns=[f"Ranking_{n + 1}" for n in range(len(names))]
    )
    return frame.assign(**{"Voter Set": [set() for _ in rankings], "Weight": 1.0}).rename_axis(
        "Ballot Index"
    )


def abcvoting() -> None:
    from abcvoting import abcrules
    from abcvoting.preferences import Profile as PeerProfile

    rows = []
    for kind in KINDS:
        top = FactorProfile(*electorate(kind, 30_000)).top(10)
        peer = PeerProfile(1000)
        peer.add_voters(top.tolist())
        names, row = [str(item) for item in range(1000)], {"electorate": kind}
        for rule, theirs in (
            ("pav", "seqpav"),
            ("phragmen", "seqphragmen"),
            ("equal_shares", "equal-shares"),
        ):
            ours = seconds(
                lambda r=rule, t=top, n=names: count(r, RankedProfile.from_rankings(t, n)), 3
            )
            row[rule] = (
                seconds(lambda r=theirs, p=peer: abcrules.compute(r, p, 10, resolute=True)) / ours
            )
        rows.append(row)
        print(row, file=sys.stderr)
    show("Times faster than abcvoting, 30,000 x 1,000, top-10 approvals", rows)


def rules() -> None:
    rows = []
    factors = {kind: electorate(kind, 300_000) for kind in KINDS}
    for rule in [*registry.installed("rules"), "stv:transfers=whole"]:
        row = {
            kind: seconds(lambda f=f, r=rule: count(r, FactorProfile(*f)))
            for kind, f in factors.items()
        }
        peak = peak_gigabytes(lambda r=rule: count(r, FactorProfile(*factors["Gaussian"])))
        rows.append({"rule": rule} | row | {"GB": peak})
        print(rows[-1], file=sys.stderr)
    show("Seconds for every rule, 300,000 x 1,000", rows)


if __name__ == "__main__":
    run_parts(stv, population, gpu, votekit, abcvoting, rules)
