"""`bayesmake upgrade` rewrites Stan programs in today's syntax, and keeps the originals."""

from pathlib import Path

from bayesmake.base.paths import write_atomically
from bayesmake.pipeline.setup import install
from bayesmake.program.upgrade import upgraded
from bayesmake.toolchain.bundles import OLD_STANC, needed_bundle


def main(files: list[Path]) -> None:
    for bundle in (needed_bundle(), OLD_STANC):
        install(bundle)
    for file in files:
        text = upgraded(file)
        if text is None:
            print(f"{file} is already in today's syntax.")
            continue
        backups = (file.with_name(f"{file.name}.old{number or ''}") for number in range(1000))
        backup = next(path for path in backups if not path.exists())
        backup.write_bytes(file.read_bytes())
        write_atomically(file.resolve(), text.encode())
        print(f"Rewrote {file}. The original is {backup}.")
