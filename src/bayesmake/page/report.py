"""Runs the report notebook through papermill, which writes the page."""

from functools import partial
from typing import Any

import nbformat
import papermill
from nbformat.v4 import new_output
from papermill.engines import Engine, papermill_engines

from bayesmake.base import files
from bayesmake.layout import shipped
from bayesmake.page.steps import Reporting
from bayesmake.page.stored_study import Snapshot
from bayesmake.steps.job import Job

NOTEBOOK = "workflow/notebooks/report.ipynb"


def run(job: Job[Reporting]) -> None:
    job.save_details(Snapshot(study=job.settings.study, status=job.status))
    names: dict[str, Any] = {"__name__": "__main__"}
    executed = papermill.execute_notebook(
        nbformat.read(shipped(NOTEBOOK), as_version=4),
        None,
        parameters={"results": str(job.results.root), "output": str(job.out)},
        engine_name="bayesmake",
        progress_bar=False,
        request_save_on_cell_execute=False,
        names=names,
    )
    for trace in names["study"].crashes:
        job.report_crash(trace)
    nbformat.write(_as_stored(executed), job.output(files.REPORT_NOTEBOOK))


class _InThisProcess(Engine):
    """Runs the cells without a kernel, which would take seconds to start and to import what this process has."""

    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, names: dict[str, Any], **_: Any) -> None:
        for number, cell in enumerate((cell for cell in nb_man.nb.cells if cell.cell_type == "code"), 1):
            nb_man.cell_start(cell)
            cell.execution_count, cell.outputs = number, []
            names["print"], names["display"] = partial(_print, cell.outputs), partial(_display, cell.outputs)
            exec(compile(cell.source, f"<{NOTEBOOK}, code cell {number}>", "exec"), names)
            nb_man.cell_complete(cell)


papermill_engines.register("bayesmake", _InThisProcess)


def _print(outputs: list[Any], text: str) -> None:
    outputs.append(new_output("stream", text=f"{text}\n"))


def _display(outputs: list[Any], shown: Any) -> None:
    outputs.append(new_output("display_data", {"text/html": shown._repr_html_()}))


def _as_stored(notebook: Any) -> Any:
    """Points the notebook at the folder in which it lands, so that it can run again there, and drops its times."""
    folders = {"results": ".", "output": "."}
    notebook.metadata.papermill = {"input_path": NOTEBOOK, "output_path": files.REPORT_NOTEBOOK, "parameters": folders}
    for cell in notebook.cells:
        cell.metadata.papermill = {"status": "completed", "exception": False}
        if "injected-parameters" in cell.metadata.tags:
            cell.id = "injected-parameters"
            cell.source = "\n".join(["# Parameters", *(f'{name} = "{value}"' for name, value in folders.items())])
    return notebook
