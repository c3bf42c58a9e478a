"""Installs CmdStan and its compiler from conda-forge into the user cache on first use."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bayesmake.base.errors import UserError
from bayesmake.base.paths import user_cache

CMDSTAN_VERSION = "2.39.0"
CLANG_VERSION = "21.1.8"
OLD_STANC_VERSION = "2.32.1"
OLDEST_OWN_CMDSTAN = (2, 37)
OFFLINE = "BAYESMAKE_OFFLINE"
"""It is set for a cluster's jobs, where a download would hang or be made by many at once."""


@dataclass(frozen=True)
class Bundle:
    name: str
    specs: Sequence[str]
    with_dependencies: bool

    @property
    def prefix(self) -> Path:
        digest = hashlib.sha256(" ".join([sys.platform, platform.machine(), *self.specs]).encode()).hexdigest()
        return (user_cache() / "toolchain").resolve() / f"{self.name}-{digest[:8]}"

    @property
    def cmdstan(self) -> Path:
        return self.prefix / "bin" / "cmdstan"

    @property
    def is_installed(self) -> bool:
        return (self.prefix / ".complete").exists()

    def install(self) -> None:
        if self.is_installed:
            return
        if os.environ.get(OFFLINE):
            raise UserError(f"{self.name} is not in {user_cache()}. Run `bayesmake setup` on the login node first.")
        self.prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.prefix}.lock"):
            if not self.is_installed:
                # Conda packages have their folder written into them, so they cannot be staged and renamed.
                shutil.rmtree(self.prefix, ignore_errors=True)
                self._download()
                (self.prefix / ".complete").touch()

    def installed_stanc(self) -> Path:
        self.install()
        return self.cmdstan / "bin" / "stanc"

    def _download(self) -> None:
        words = [str(self.prefix), "all" if self.with_dependencies else "alone", *self.specs]
        command = [sys.executable, "-P", "-m", "bayesmake.toolchain.download", *words]
        if (ended := subprocess.run(command, stdout=subprocess.PIPE, text=True)).returncode:
            raise UserError(
                f"Could not install {self.name} from conda-forge into {self.prefix.parent}: {ended.stdout.strip()}\n"
                "Check the network and the free space, or set BAYESMAKE_CACHE to another folder."
            )


_LINKER = [f"lld=={CLANG_VERSION}"] if sys.platform == "linux" else []
FULL = Bundle(
    f"cmdstan-{CMDSTAN_VERSION}", [f"cmdstan=={CMDSTAN_VERSION}", f"clangxx=={CLANG_VERSION}", *_LINKER], True
)
STANC_ALONE = Bundle(f"stanc-{CMDSTAN_VERSION}", [f"cmdstan=={CMDSTAN_VERSION}"], False)
OLD_STANC = Bundle(f"stanc-{OLD_STANC_VERSION}", [f"cmdstan=={OLD_STANC_VERSION}"], False)


def own_cmdstan() -> Path | None:
    folder = os.environ.get("CMDSTAN")
    return Path(folder).expanduser().absolute() if folder else None


def cmdstan_version() -> str:
    """Returns the version that builds the executables, and needs nothing installed."""
    own = own_cmdstan()
    if own is None:
        return CMDSTAN_VERSION
    makefile = own / "makefile"
    found = makefile.is_file() and re.search(r"^CMDSTAN_VERSION := (\d+)\.(\d+)\S*", makefile.read_text(), re.MULTILINE)
    if not found:
        raise UserError(f"CMDSTAN names {own}, which is not a CmdStan folder. Correct it, or unset it.")
    version = found[0].split()[-1]
    if (int(found[1]), int(found[2])) < OLDEST_OWN_CMDSTAN:
        raise UserError(
            f"CMDSTAN names CmdStan {version}, and 2.37 or later is needed. Unset it to have one installed."
        )
    return version


def needed_bundle() -> Bundle:
    return STANC_ALONE if own_cmdstan() else FULL


def stanc() -> Path:
    """Returns the pinned stanc, whatever `CMDSTAN` says: the format of its syntax tree may change in any release."""
    return needed_bundle().installed_stanc()


def old_stanc() -> Path:
    """Returns the last stanc that reads, and converts, the syntax from before Stan 2.33."""
    return OLD_STANC.installed_stanc()
