import numpy as np
import torch.distributed as distributed
import torch.multiprocessing

from tests.elections.reference import SPECS, count, random_election, sheet
from tests.elections.test_factors import electorate
from tests.helpers import zoo_process
from zoo.elections import RankedProfile, axioms
from zoo.elections.metrics import measure


def outcomes(profile):
    sheets = [sheet(count(spec, profile, 3)) for spec in SPECS]
    vetoed = count("stv", profile, 2, veto=50)
    checks = axioms.solid_coalitions(profile, [0, 1]), axioms.justified_representation(profile, [0])
    return sheets, sheet(vetoed), vetoed.count.support, checks, measure(profile, {"a": [0, 1]})


def compare_with_one_process(rank, store):
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    profiles = [random_election(seed)[2] for seed in range(4)]
    profiles += [electorate("many ties", own=True)[0], electorate("gaussian")[0]]
    profiles.append(RankedProfile.from_rankings([[2, 0, 1]]))  # one process gets no ballot
    for profile in profiles:
        shard = profile.shard()
        assert shard.total(shard.rows) == profile.rows
        assert outcomes(shard) == outcomes(profile)
    distributed.destroy_process_group()


def test_two_processes_count_as_one(tmp_path):
    torch.multiprocessing.spawn(compare_with_one_process, (tmp_path / "store",), nprocs=2)


def test_zoo_elect_under_torchrun(cli, tmp_path):
    rng = np.random.default_rng(0)
    voters, items, groups = (
        rng.normal(size=(501, 4)),
        rng.normal(size=(30, 4)),
        rng.choice(["a", "b", ""], 501),
    )
    np.savez(tmp_path / "f.npz", voters=voters, items=items, groups=groups)
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    together = zoo_process("elect", "f.npz", "--out", "run", cwd=tmp_path, launcher=torchrun)
    assert together == cli("elect", "f.npz")
    assert "election/stv/satisfaction/b" in together["metrics"]
