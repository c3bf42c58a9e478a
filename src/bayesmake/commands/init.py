"""`bayesmake init` copies the example study."""

import shlex
import shutil
from pathlib import Path

from bayesmake.base.errors import UserError
from bayesmake.layout import shipped

_EXAMPLE = ("Snakefile", "config/*", "stan/*.stan", "data/*", "notebooks/*.ipynb", "profiles/*/*")


def main(folder: Path) -> None:
    top = shipped("")
    files = [file.relative_to(top) for pattern in _EXAMPLE for file in sorted(top.glob(pattern)) if file.is_file()]
    if taken := [str(folder / file) for file in files if (folder / file).exists()]:
        raise UserError(f"Nothing was written, as it would replace {', '.join(taken[:3])}. Name a new folder.")
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(top / file, folder / file)
    print(f"Wrote the example study. Next:\n  cd {shlex.quote(str(folder))} && bayesmake run")
