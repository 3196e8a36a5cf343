"""Who starts the processes of a run under SLURM."""

import os

from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from zoo.errors import ZooError


class _SrunTasks(SLURMEnvironment):
    """Lightning refuses --ntasks without --ntasks-per-node. The count has been checked here."""

    @staticmethod
    def _validate_srun_variables() -> None:
        pass


def cluster_environment(processes: int, nodes: int) -> ClusterEnvironment | None:
    """For a run of this many processes in all. None leaves the choice to Lightning.

    Lightning takes any SLURM job to have started one task for each device. Only srun starts tasks,
    and it says how many in SLURM_STEP_NUM_TASKS.
    """
    if "SLURM_NTASKS" not in os.environ or TorchElasticEnvironment.detect():
        return None
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if processes == 1 or tasks == nodes == 1:  # several tasks of one device are separate runs
        return LightningEnvironment()
    if tasks != processes:
        raise ZooError(
            f"This run needs {processes} processes, and SLURM started {tasks}. Start it with srun "
            f"--nodes={nodes} --ntasks-per-node={processes // nodes}."
        )
    return _SrunTasks()
