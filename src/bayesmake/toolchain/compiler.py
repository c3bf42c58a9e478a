"""The two ways to turn a program into an executable: our clang, or the make of the user's own CmdStan."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from bayesmake.base import cores
from bayesmake.base.errors import UserError, raise_if_killed
from bayesmake.base.paths import user_cache, writable_cache
from bayesmake.toolchain import bundles

_PRECOMPILED = [Path(__file__).with_name("precompiled") / name for name in ("header.hpp", "common.stan")]

# stanc's own optimiser changes what some programs mean: it skips returns, and turns matrix products elementwise.
_AS_WRITTEN = "--O0"

# Nothing is tuned to this CPU, since a cluster's nodes differ, and range checks stay on.
OPTIMISATION = ("-O2", "-fno-math-errno")

# A program is compiled in two parts at once. The density is linked first, so that its copy of shared code is kept.
# At its default inlining threshold, clang's gradients are up to 1.65 times slower than gcc's.
_PARTS = {
    "density": (
        '#define USING_R\n#include "{}"\ntemplate DENSITY_OF(stan_model);\n',
        ["-mllvm", "-inlinedefault-threshold=1000", "-mllvm", "-inlinehint-threshold=1000"],
    ),
    "rest": ('#include "{}"\nextern template DENSITY_OF(stan_model);\n', ["-O1"]),
}

_ADDITIONS = {
    # Both parts define it.
    rb"^stan::math::profile_map profiles__;": b"inline",
    # These run once, and would take a tenth of the time to optimise.
    rb"^  inline void\n  (get_param_names|get_dims|(un)?constrained_param_names)\(": b"[[clang::optnone]]",
    rb"^  \w+_model\(stan::io::var_context& context__": b"[[clang::minsize]]",
}

# Variables through which the user's shell would otherwise reach into a build without changing its key.
_LEAKS = ("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "MAKEFLAGS", "MFLAGS")


class CompileError(UserError):
    pass


class Compiler(Protocol):
    def identity(self) -> str:
        """Everything but the program that shapes the executable."""

    def description(self) -> dict[str, str]:
        """What of that can change a fit's draws. It has no path, as a study may move to another machine."""

    def is_prepared(self) -> bool: ...

    def prepare(self) -> None:
        """Does the work that all programs share, unless it is done."""

    def compile(self, program: Path) -> None:
        """Writes the executable beside the program, without its suffix."""


def compiler(threaded: bool = False) -> Compiler:
    own = bundles.own_cmdstan()
    return Make(own, threaded) if own else Clang(threaded)


@dataclass(frozen=True)
class Clang:
    threaded: bool

    def identity(self) -> str:
        return "\n".join(
            [
                *(*self._flags(), _AS_WRITTEN, repr((_PARTS, _ADDITIONS))),
                *(file.read_text(encoding="utf-8") for file in _PRECOMPILED),
            ]
        )

    def description(self) -> dict[str, str]:
        header = re.sub(r"//.*", "", _PRECOMPILED[0].read_text(encoding="utf-8")).split()
        return {
            "cmdstan": bundles.cmdstan_version(),
            "stanc": _AS_WRITTEN,
            "clang": bundles.CLANG_VERSION,
            "flags": " ".join(OPTIMISATION),
            "settings": hashlib.sha256(repr((header, _PARTS, _ADDITIONS)).encode()).hexdigest(),
        }

    @property
    def header(self) -> Path:
        name = Path("headers", hashlib.sha256(self.identity().encode()).hexdigest()[:16], "header.pch")
        return (user_cache() if (user_cache() / name).exists() else writable_cache()) / name

    def is_prepared(self) -> bool:
        return self.header.exists()

    def prepare(self) -> None:
        bundles.FULL.install()
        if self.is_prepared():
            return
        folder = self.header.parent
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not self.is_prepared():
                # Copies, as clang looks for the sources again, and the cache outlives any one installation.
                for file in _PRECOMPILED:
                    shutil.copyfile(file, folder / file.name)
                _translate(folder / "common.stan")
                options = ["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp", "-c", "-x", "c++-header"]
                _call([*self._flags(), *options, folder / "header.hpp", "-o", "partial.pch"], folder)
                (folder / "partial.pch").replace(self.header)

    def compile(self, program: Path) -> None:
        self.prepare()
        cmdstan, name = bundles.FULL.cmdstan, program.stem
        code = _translate(program)

        def compile_part(part: str) -> str:
            text, options = _PARTS[part]
            (program.parent / f"{part}.cpp").write_text(text.format(code.name), encoding="utf-8")
            _call([*self._flags(), *options, "-include-pch", self.header, "-c", f"{part}.cpp"], program.parent)
            return f"{part}.o"

        objects = cores.in_parallel(compile_part, _PARTS)
        libraries = str(bundles.FULL.prefix / "lib")
        _call(
            [
                *(*self._flags(), *objects, "-o", name),
                cmdstan / "src" / "cmdstan" / ("main_threads.o" if self.threaded else "main.o"),
                *sorted(cmdstan.glob("stan/lib/stan_math/lib/sundials_*/lib/*.a")),
                *("-L", libraries, "-Xlinker", "-rpath", "-Xlinker", libraries, "-ltbb"),
                *(["-fuse-ld=lld", "-Wl,--disable-new-dtags", "-s"] if sys.platform == "linux" else []),
            ],
            program.parent,
        )

    def _flags(self) -> list[str]:
        prefix = bundles.FULL.prefix
        stan = bundles.FULL.cmdstan / "stan"
        math = stan / "lib" / "stan_math"
        vendored = ["eigen_3.4.0", "boost_1.87.0", "sundials_6.1.1/include", "sundials_6.1.1/src/sundials"]
        includes = [prefix / "include", stan / "src", math, *(math / "lib" / name for name in vendored)]
        return [
            *(str(prefix / "bin" / "clang++"), "-std=c++17", "-w", "-pthread", *OPTIMISATION),
            *("-D_REENTRANT", "-DBOOST_DISABLE_ASSERTS", "-DTBB_INTERFACE_NEW"),
            *(["-DSTAN_THREADS"] if self.threaded else []),
            *(f"-I{folder}" for folder in includes),
            *_system_headers(),
        ]


@dataclass(frozen=True)
class Make:
    """The user's compiler and flags, as their `make/local` has them."""

    cmdstan: Path
    threaded: bool

    def identity(self) -> str:
        return "\n".join([str(self.cmdstan), str(self.threaded), *self.description().values()])

    def description(self) -> dict[str, str]:
        local = self.cmdstan / "make" / "local"
        settings = re.sub(r"#.*", "", local.read_text(errors="replace") if local.exists() else "").split()
        variables = [os.environ.get(name, "") for name in ("CXX", "CXXFLAGS", "LDFLAGS", "STANCFLAGS")]
        return {
            "cmdstan": bundles.cmdstan_version(),
            "stanc": _AS_WRITTEN,
            "flags": "as in make/local",
            "settings": hashlib.sha256(repr((settings, variables)).encode()).hexdigest(),
        }

    def is_prepared(self) -> bool:
        return True

    def prepare(self) -> None:
        pass

    def compile(self, program: Path) -> None:
        # Read after the user's own settings, which often ask for stanc's optimiser.
        ours = program.with_suffix(".mk")
        ours.write_text(f"override STANCFLAGS := $(filter-out --O% -f%,$(STANCFLAGS)) {_AS_WRITTEN}\n")
        threads = ["STAN_THREADS=true"] if self.threaded else []
        _call(["make", "-f", "makefile", "-f", ours, *threads, program.with_suffix("")], self.cmdstan)


def _translate(program: Path) -> Path:
    _call([bundles.stanc(), _AS_WRITTEN, program.name], program.parent)
    code = program.with_suffix(".hpp")
    text = code.read_bytes()
    for pattern, addition in _ADDITIONS.items():
        text = re.sub(pattern, addition + rb" \g<0>", text, flags=re.MULTILINE)
    code.write_bytes(text)
    return code


def _system_headers() -> list[str]:
    """On Linux the toolchain brings its own. Apple's may not be redistributed."""
    if sys.platform != "darwin":
        return []
    try:
        return ["-isysroot", _call(["xcrun", "--show-sdk-path"], Path.home()).strip()]
    except CompileError as error:
        raise UserError("Apple's command line tools are needed: run `xcode-select --install`.") from error


def _call(command: Sequence[str | Path], folder: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _LEAKS}
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    raise_if_killed("The compiler", ended.returncode)
    if ended.returncode:
        lines = [line[:300] for line in (ended.stderr + ended.stdout).splitlines()]
        errors = [line for line in lines if "error" in line.lower()][:5] or lines[-8:]
        raise CompileError("\n".join([f"The program did not compile ({Path(command[0]).name}):", *errors]))
    return ended.stdout
