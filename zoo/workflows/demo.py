"""zoo demo: the whole job, on the simulated platform."""

from dataclasses import replace

from zoo.paths import PathLike, local
from zoo.reports.report import Report
from zoo.runs import is_finished, read_run
from zoo.simulation import Platform
from zoo.simulation.wording import DISLIKED, FOCUS
from zoo.workflows.inputs import SIMULATED, run_config
from zoo.workflows.recording import Result, Wandb, recording
from zoo.workflows.retrieve import retrieve
from zoo.workflows.trends import trends


def demo(out: PathLike = "runs/demo", *, overwrite: bool = False, wandb: Wandb = None) -> Result:
    """Audit a one-sided keyword list, retrieve the topic, and elect its top ten under each rule."""
    earlier_demo = is_finished(local(out)) and read_run(out)[0].get("command") == "demo"
    with recording(out, overwrite or earlier_demo, wandb) as recorder:
        recorder.begin(run_config("demo", {}, SIMULATED))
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
            f"{', '.join(pushed_in) or 'no rule'}{' alone' * (len(pushed_in) == 1)}."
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
