"""zoo demo: the whole job, on the simulated platform."""

from zoo.reports.demo import demo_report
from zoo.reports.recording import Result, Wandb, recording
from zoo.runs.folder import CONFIG, REPORT, is_finished, read_run
from zoo.runs.provenance import run_config
from zoo.simulation import Platform
from zoo.support.paths import PathLike, local
from zoo.tables.sources import SIMULATED, fingerprint
from zoo.workflows.retrieve import retrieve
from zoo.workflows.trends import trends


def demo(out: PathLike = "runs/demo", *, overwrite: bool = False, wandb: Wandb = None) -> Result:
    """Do the whole job on a simulated platform.

    It finds the posts on housing from a one-sided keyword list, and elects that topic's top ten
    hashtags for each day, beside the usual counts.

    Args:
        out: the folder to write.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.

    Returns:
        The metrics of both halves, and the folder.

    Examples:
        >>> metrics = zoo.demo("demo").metrics
        >>> recall = "precision/recall_selected/red"
        >>> metrics[recall] > metrics[f"keywords/{recall}"]
        True
    """
    earlier_demo = is_finished(local(out)) and read_run(out)[0].get("command") == "demo"
    with recording(out, overwrite or earlier_demo, wandb) as recorder:
        recorder.begin(run_config("demo", {}, fingerprint(SIMULATED)))
        assert recorder.run
        stage, final = recorder.run.stage.absolute(), recorder.run.folder.absolute()
        found = retrieve(SIMULATED, list(Platform.keywords), out=stage / "topic", overwrite=True)
        elected = trends(
            SIMULATED,
            topic=stage / "topic",
            rules=["fair", "distinct", "weighted"],
            until="2024-03-18",
            out=stage / "trends",
            overwrite=True,
        )
        for path in (stage / "trends" / CONFIG, stage / "topic" / REPORT):  # they name the folder
            path.write_text(path.read_text("utf-8").replace(str(stage), str(final)), "utf-8")
        metrics = found.metrics | elected.metrics
        report = demo_report(found.report, elected.report, metrics, elected.winners)
        recorder.finish(result := Result(report=report, metrics=metrics, folder=recorder.folder))
    return result
