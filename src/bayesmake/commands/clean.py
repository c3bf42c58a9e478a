"""`bayesmake clean` frees the space that earlier results take."""

from datetime import datetime
from pathlib import Path

from bayesmake.base.files import DRAWS
from bayesmake.base.paths import Results
from bayesmake.base.wording import count
from bayesmake.config.load import load_config
from bayesmake.pipeline.current import CurrentResults
from bayesmake.pipeline.digests import Digests
from bayesmake.pipeline.folder import locked


def main(configfile: Path, dry_run: bool) -> None:
    results = Results(Path(load_config([configfile]).study.results))
    current = CurrentResults(results, Digests())
    earlier = current.earlier(deleted_too=True)
    total = f"{count(len(earlier), 'earlier result')} ({sum(each.size for each in earlier) / 1e6:,.1f} MB)"
    if dry_run:
        for each in earlier:
            if DRAWS in each.record.outputs:
                print(f"Replaced {datetime.fromtimestamp(each.since):%Y-%m-%d %H:%M}: {each.folder / DRAWS}")
        print(f"The store holds {total}.")
        return
    if earlier:
        with locked(results):
            for each in current.earlier(deleted_too=True):
                each.remove()
    print(f"Removed {total}. The current results are as they were.")
