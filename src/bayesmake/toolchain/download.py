"""Installs conda-forge packages into a folder: `python -m bayesmake.toolchain.download PREFIX all|alone SPEC...`.

It is a process of its own, since Snakemake asks for the toolchain from inside its event loop. It prints why it failed.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str], with_dependencies: bool) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        gateway = rattler.Gateway(cache_dir=Path(downloads, "index"))
        virtual_packages = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=virtual_packages)
        wanted = [record for record in records if with_dependencies or record.name.normalized == "cmdstan"]
        await rattler.install(wanted, prefix, cache_dir=Path(downloads, "packages"), show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[3:], sys.argv[2] == "all"))
    except (Exception, KeyboardInterrupt) as error:
        print(error)
        sys.exit(1)
