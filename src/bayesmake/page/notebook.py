"""Runs one of the user's notebooks through papermill, in a kernel of this environment's Python."""

import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient.exceptions import DeadKernelError

from bayesmake.base.errors import Interrupted, UserError
from bayesmake.page.notebook_cells import notebook_blocks
from bayesmake.page.steps import CONFIG_VARIABLE, FOLDER_VARIABLE, RunningNotebook
from bayesmake.report.blocks import Section, dump_sections
from bayesmake.steps.job import Job


def run(job: Job[RunningNotebook]) -> None:
    file, config = job.settings.file, job.results.resolved_config
    notebook = _read(file)
    # A socket's path must be short, which that of the job's scratch folder need not be.
    with tempfile.TemporaryDirectory(prefix="kernel-") as sockets:
        try:
            executed = papermill.execute_notebook(
                notebook,
                None,
                parameters={"config": config.as_posix()} if _takes_config(notebook) else None,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                request_save_on_cell_execute=False,
                kernel_manager_class=_kernel_manager(Path(sockets), config),
                record_timing=False,
            )
        except papermill.PapermillExecutionError as error:
            cell = "\n".join(f"    {line}" for line in error.source.splitlines()[:12])
            raise UserError(f"{file}: a cell raised {error.ename}: {error.evalue}\nThe cell:\n{cell}") from error
        except DeadKernelError as error:
            raise Interrupted(f"{file}: its Python stopped before the end, perhaps for want of memory.") from error
    executed.metadata.papermill.input_path = file
    nbformat.write(executed, job.output(f"{Path(file).stem}.ipynb"))
    dump_sections([Section(id="notebook", title="", blocks=notebook_blocks(executed.cells, job.out))], job.out)


def _read(file: str) -> Any:
    try:
        notebook = nbformat.read(file, as_version=4)
        nbformat.validate(notebook)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise UserError(f"{file}: this is not a Jupyter notebook. List `.ipynb` files under `notebooks:`.") from error
    language = notebook.metadata.get("kernelspec", {}).get("language", "python")
    if language.lower() != "python":
        raise UserError(f"{file}: it is written in {language}, and only Python notebooks can be run.")
    return notebook


def _takes_config(notebook: Any) -> bool:
    cells = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    return any(re.search(r"^config\b", cell.source, re.MULTILINE) for cell in cells)


def _kernel_manager(sockets: Path, config: Path) -> type:
    class OwnPython(AsyncKernelManager):
        """Starts this Python over sockets, since a named kernel may be another Python and TCP ports can clash."""

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings, transport="ipc", ip=str(sockets / "socket"))
            self.connection_file = str(sockets / "connection.json")

        @property
        def kernel_spec(self) -> KernelSpec:
            command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=50"]
            variables = {
                CONFIG_VARIABLE: str(config.absolute()).replace("$", "$$"),
                FOLDER_VARIABLE: str(Path.cwd()).replace("$", "$$"),
                "MPLBACKEND": "module://matplotlib_inline.backend_inline",
                "IPYTHONDIR": str(sockets),
            }
            return KernelSpec(argv=command, language="python", env=variables)

    return OwnPython
