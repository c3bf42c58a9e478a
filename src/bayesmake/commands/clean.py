"""`bayesmake clean`: frees the space that earlier results take."""

import shutil
from datetime import datetime
from pathlib import Path

from bayesmake.config.load import load_config
from bayesmake.layout import Results
from bayesmake.pipeline.folder import locked
from bayesmake.pipeline.store import Store
from bayesmake.report.numbers import count


def main(configfile: Path, dry_run: bool) -> None:
    results = Results(Path(load_config([configfile]).study.results))
    kept = Store(results.store).results()
    total = f"{count(len(kept), 'earlier result')} ({sum(each.size for each in kept) / 1e6:,.1f} MB)"
    if dry_run:
        for each in kept:
            if "draws.nc" in each.record.outputs:
                print(f"Replaced {datetime.fromtimestamp(each.since):%Y-%m-%d %H:%M}: {each.folder / 'draws.nc'}")
        print(f"The store holds {total}.")
        return
    if results.store.exists():
        with locked(results):
            shutil.rmtree(results.store)
    print(f"Removed {total}. The current results are as they were.")
