"""A report in a run folder: the page, and each figure and table as a file of its own."""

from zoo.reports.html import to_page
from zoo.reports.latex import to_latex
from zoo.reports.plots import render
from zoo.reports.report import Report
from zoo.runs.folder import FIGURES, REPORT, TABLES, Run
from zoo.support.paths import file_names
from zoo.tables.writing import FOR_EXCEL, to_csv


def write_report(report: Report, run: Run) -> None:
    files, figures = dict[str, bytes](), {}
    for section, name in zip(report.sections, file_names(s.title for s in report.sections)):
        if section.plot:
            images = render(section.plot, "svg", "pdf")
            files |= {f"{FIGURES}/{name}.{kind}": image for kind, image in images.items()}
            figures[section.title] = images["svg"]
        if section.table is not None:
            files[f"{TABLES}/{name}.csv"] = (FOR_EXCEL + to_csv(section.table)).encode()
            if report.is_comparison:
                files[f"{TABLES}/{name}.tex"] = to_latex(section.table).encode()
    for name, content in files.items():
        (run.stage / name).parent.mkdir(exist_ok=True)
        (run.stage / name).write_bytes(content)
    run.write(REPORT, to_page(report, figures))
