"""Keeps warm processes for the steps. A parent pays for the heavy imports once, and each worker is forked from it.

Every worker leads a process group that holds its samplers, and kills that group when the run's own process ends,
however it ends.
"""

import gc
import importlib
import os
import platform
import queue
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from bayesmake.pipeline.perform import Order, Progress, perform
from bayesmake.pipeline.records import Record

# Each job has one core; and a process that has started threads cannot safely fork.
_FORKABLE = {
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
}

# NumPy and OpenBLAS choose their kernels by CPU, which changes last digits, and so draws, between a cluster's nodes.
_SAME_ON_EVERY_X86 = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}


def worker_environment() -> dict[str, str]:
    return {**(_SAME_ON_EVERY_X86 if platform.machine() == "x86_64" else {}), **os.environ, **_FORKABLE}


class Stopped(Exception):
    """The run was told to stop."""


class Workers:
    def __init__(self, modules: Iterable[str], scratch: Path, are_shared: bool) -> None:
        """The steps' scratch folder is removed when the run ends, even by a kill."""
        self._requests, theirs = socket.socketpair()
        settings = [theirs.fileno(), scratch, int(are_shared), *modules]
        with theirs:
            self._parent = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, settings)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=worker_environment(),
            )
        self._idle: queue.LifoQueue[tuple[Connection, int]] = queue.LifoQueue()
        self._stopped = False

    def perform(self, order: Order, progress: Progress) -> Record:
        pid = 0
        try:
            try:
                connection, pid = self._idle.get_nowait()
            except queue.Empty:
                connection = self._fork()
                pid = connection.recv()
            connection.send(order)
            while isinstance(message := connection.recv(), str):
                progress(message)
        except (EOFError, OSError) as error:
            if pid:
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
            if self._stopped:
                raise Stopped from error
            return order.failure("The step was killed, most likely for want of memory.", worth_retrying=True)
        self._idle.put((connection, pid))
        return message

    def stop(self) -> None:
        self._stopped = True
        if self._parent.stdin:
            self._parent.stdin.close()
        with suppress(OSError):
            os.killpg(self._parent.pid, signal.SIGKILL)
        self._parent.wait()
        self._requests.close()

    def _fork(self) -> Connection:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._requests, [b"."], [theirs.fileno()])
        return Connection(ours.detach())


def _serve(requests: socket.socket, scratch: str, modules: list[str]) -> None:
    gc.disable()
    # The temporary folder that cmdstanpy makes on import then goes with the run's own.
    tempfile.tempdir = scratch
    # Loading holds no core, or one half of a compile would wait for it and then run alone.
    for module in modules:
        # A step that cannot be imported fails by itself when its turn comes.
        with suppress(Exception):
            importlib.import_module(module)
    tempfile.tempdir = None
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        if os.fork() == 0:
            try:
                requests.close()
                _work(Connection(descriptors[0]))
            finally:
                os.killpg(0, signal.SIGKILL)
        os.close(descriptors[0])


def _work(connection: Connection) -> None:
    os.setpgid(0, 0)
    os.set_inheritable(connection.fileno(), False)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    threading.Thread(target=_die_with_the_run, daemon=True).start()
    sending = threading.Lock()

    def send(message: object) -> None:
        with sending:
            connection.send(message)

    send(os.getpid())
    while True:
        order: Order = connection.recv()
        with suppress(OSError):
            order.note(f"process {os.getpid()}")
            with order.log.open("ab") as log:
                os.dup2(log.fileno(), sys.stderr.fileno())
        send(perform(order, send))


def _die_with_the_run() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _, descriptor, folder, are_shared, *modules = sys.argv
    # Workers that serve many jobs leave Snakemake's tree of processes. For each job's benchmark it would measure the
    # memory of them all twice a second, which takes a tenth of a small study's time and tells nothing of that job.
    if not (int(are_shared) and os.fork()):
        _serve(socket.socket(fileno=int(descriptor)), folder, modules)
        shutil.rmtree(folder, ignore_errors=True)
