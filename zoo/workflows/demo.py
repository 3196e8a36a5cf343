"""zoo demo: the whole job, on the simulated platform."""

from dataclasses import replace

from zoo.reports.recording import Result, Wandb, recording
from zoo.reports.report import Report
from zoo.runs.folder import is_finished, read_run
from zoo.runs.provenance import run_config
from zoo.simulation import Platform
from zoo.simulation.wording import DISLIKED, FOCUS
from zoo.support.paths import PathLike, local
from zoo.tables.sources import SIMULATED, fingerprint
from zoo.workflows.retrieve import retrieve
from zoo.workflows.trends import trends


def demo(out: PathLike = "runs/demo", *, overwrite: bool = False, wandb: Wandb = None) -> Result:
    """Do the whole job on a simulated platform.

    It audits a one-sided keyword list, retrieves the topic, and elects its top ten under each rule.

    Args:
        out: the folder to write.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.

    Returns:
        The metrics of both halves, and the folder.

    Example:
        >>> metrics = zoo.demo("demo").metrics
        >>> metrics["precision/at_n"] > metrics["precision/keywords_at_n"]
        True
    """
    earlier_demo = is_finished(local(out)) and read_run(out)[0].get("command") == "demo"
    with recording(out, overwrite or earlier_demo, wandb) as recorder:
        recorder.begin(run_config("demo", {}, fingerprint(SIMULATED)))
        assert recorder.run
        stage = recorder.run.stage
        found = retrieve(SIMULATED, list(Platform.keywords), out=stage / "topic", overwrite=True)
        elected = trends(
            SIMULATED,
            topic=stage / "topic",
            every="1w",
            until="2024-03-18",
            out=stage / "trends",
            overwrite=True,
        )
        config = stage / "trends" / "config.yaml"  # it must point to where the model ends up
        final = recorder.run.folder.absolute() / "topic"
        config.write_text(
            config.read_text("utf-8").replace(str((stage / "topic").absolute()), str(final)),
            "utf-8",
        )

        metrics = found.metrics | elected.metrics
        pushed_in = elected.winners.filter(item=DISLIKED)["rule"].unique(maintain_order=True)
        finding = (
            f"Ranked by one side's keywords, {metrics['precision/keywords_at_n']:.0%} of the top "
            f"posts are about {FOCUS}; ranked by the classifier, {metrics['precision/at_n']:.0%}. "
            f"Everyone dislikes {DISLIKED} but the {Platform.pushers} accounts that push it, "
            "and it is elected under "
            f"{', '.join(pushed_in) or 'no rule'}{' alone' if len(pushed_in) == 1 else ''}."
        )
        lean, *retrieved = found.report.sections
        retrieved = [
            replace(section, brief=section.title == "Who is selected") for section in retrieved
        ]
        voted = [
            replace(section, brief=at < 2) for at, section in enumerate(elected.report.sections)
        ]
        sections = [replace(lean, brief=True), *retrieved, *voted]
        report = Report("fairzoo demo", finding, sections, simulated=True)
        recorder.finish(result := Result(report=report, metrics=metrics, folder=recorder.folder))
    return result
