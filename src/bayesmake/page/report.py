"""Runs the report notebook through papermill, which writes the page."""

import io
from functools import cache, partial
from typing import Any

from bayesmake.base import files
from bayesmake.layout import shipped

# The notebook's own imports are named here, so that they are warm, and count as this step's code.
from bayesmake.page.steps import Reporting
from bayesmake.page.stored_study import Snapshot
from bayesmake.steps.job import Job

NOTEBOOK = "workflow/notebooks/report.ipynb"


def run(job: Job[Reporting]) -> None:
    import nbformat
    import papermill

    job.save_details(Snapshot(study=job.settings.study, status=job.status))
    names: dict[str, Any] = {"__name__": "__main__"}
    executed = papermill.execute_notebook(
        nbformat.read(shipped(NOTEBOOK), as_version=4),
        None,
        parameters={"results": str(job.results.root), "output": str(job.out)},
        engine_name=_engine(),
        progress_bar=False,
        request_save_on_cell_execute=False,
        names=names,
    )
    for trace in names["study"].crashes:
        job.crashed(trace)
    nbformat.write(_as_stored(executed), job.output(files.REPORT_NOTEBOOK))


@cache
def _engine() -> str:
    from nbformat.v4 import new_output
    from papermill.engines import Engine, papermill_engines

    class InThisProcess(Engine):
        """A kernel would take seconds to start and import what this process already has."""

        @classmethod
        def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, names: dict[str, Any], **_: Any) -> None:
            cells = [cell for cell in nb_man.nb.cells if cell.cell_type == "code"]
            for number, cell in enumerate(cells, 1):
                printed = io.StringIO()
                names["print"] = partial(print, file=printed)
                nb_man.cell_start(cell)
                exec(compile(cell.source, f"<{NOTEBOOK}, code cell {number}>", "exec"), names)
                cell.execution_count = number
                cell.outputs = [new_output("stream", text=printed.getvalue())] if printed.tell() else []
                nb_man.cell_complete(cell)

    papermill_engines.register("bayesmake", InThisProcess)
    return "bayesmake"


def _as_stored(notebook: Any) -> Any:
    """Its folders become those in which it lands, so that it can run again there, and its clock times go."""
    folders = {"results": ".", "output": "."}
    notebook.metadata.papermill = {"input_path": NOTEBOOK, "output_path": files.REPORT_NOTEBOOK, "parameters": folders}
    for cell in notebook.cells:
        cell.metadata.papermill = {"status": "completed", "exception": False}
        if "injected-parameters" in cell.metadata.tags:
            cell.id = "injected-parameters"
            cell.source = "\n".join(["# Parameters", *(f'{name} = "{value}"' for name, value in folders.items())])
    return notebook
