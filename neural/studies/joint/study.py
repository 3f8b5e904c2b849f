"""The experiment from its settings to its folder."""

from concurrent.futures import Executor
from dataclasses import asdict
from pathlib import Path

from neural.studies.folder import opened
from neural.studies.joint import figures, summary
from neural.studies.joint.analysis import ENDS, analysed, with_lengths
from neural.studies.joint.design import Settings
from neural.studies.joint.jobs import jobs_of
from neural.studies.runner import Progress, run_jobs


def run_study(settings: Settings, path: Path, executor: Executor, progress: Progress) -> str:
    """Begin or resume it. Returns its findings in a few sentences."""
    with opened(path, "joint", asdict(settings)) as folder:
        models = with_lengths(run_jobs(jobs_of(settings), folder, executor, progress)["models"])
        tables = {"models": models.drop(columns=list(ENDS)), **analysed(models)}
        for name, table in tables.items():
            folder.write_table(name, table)
        folder.write_figure("correlations", figures.correlations_figure(tables["correlations"]))
        folder.write_figure("models", figures.models_figure(models))
        folder.write_text("summary.md", summary.page(tables, settings))
    return summary.headline(tables)
