"""Finds which model meets which dataset, and the mistakes that only show across the config's entries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayesmake.base.paths import NO_DATASET
from bayesmake.base.wording import nearest, suggestion
from bayesmake.config.load import Config, Keys

MOST_FITS = 20_000


@dataclass(frozen=True)
class PlannedFit:
    model: str
    dataset: str
    source: str | None
    """This is the config's entry for the dataset: `sites` for `sites-north`."""
    predicts: Mapping[str, str]
    """These are the datasets of new rows, each with its source."""


def fits_of(
    config: Config, parts: Mapping[str, Sequence[str]], takes_data: Callable[[Path], bool]
) -> tuple[list[PlannedFit], list[str]]:
    """Returns the fits that are clear, and the mistakes. `parts` has the datasets that each entry stands for."""
    source_of = {part: source for source, names in parts.items() for part in names}
    problems = list(_name_clashes(config, parts))

    def expanded(names: Sequence[str], keys: Keys) -> dict[str, str]:
        unknown = [name for name in names if name not in parts and name not in source_of]
        problems.extend(
            config.problem(keys, f"there is no dataset `{name}`. {suggestion(name, {**parts, **source_of})}")
            for name in unknown
        )
        return {part: source_of[part] for name in names if name not in unknown for part in parts.get(name, [name])}

    fits = []
    for name, model in config.study.models.items():
        wanted = model.datasets
        if wanted is None:
            wanted = list(parts) if model.stan is None or takes_data(Path(model.stan)) else []
            if len(wanted) > 1:
                text = f"say which data it is fitted to, such as `datasets: [{wanted[0]}]`."
                problems.append(config.problem(("models", name), text))
                continue
        if model.formula and not wanted:
            problems.append(config.problem(("models", name), "a formula needs data; add an entry under `datasets:`."))
            continue
        predicts = expanded(model.predict, ("models", name, "predict"))
        sources: Mapping[str, str | None] = (
            expanded(wanted, ("models", name, "datasets")) if wanted else {NO_DATASET: None}
        )
        fits += [PlannedFit(name, dataset, source, predicts) for dataset, source in sources.items()]
    if len(fits) > MOST_FITS:
        problems.append(config.problem((), f"this makes {len(fits):,} fits, and the limit is {MOST_FITS:,}."))
    return fits, problems


def missing_files(config: Config, will_be_made: Callable[[str], bool] = lambda file: False) -> list[str]:
    study = config.study
    named: dict[Keys, str | None] = {
        **{("datasets", name, "file"): dataset.file for name, dataset in study.datasets.items()},
        **{("models", name, "stan"): model.stan for name, model in study.models.items()},
        **{("notebooks", position): file for position, file in enumerate(study.notebooks)},
    }
    return [
        config.problem(keys, f"there is no file `{file}`. {_file_hint(Path(file.replace('\\', '/')))}")
        for keys, file in named.items()
        if file is not None and not Path(file).is_file() and not will_be_made(file)
    ]


def _file_hint(file: Path) -> str:
    folders = {file.parent, Path(), Path("data"), Path("stan")}
    nearby = {path.name: path for folder in folders for path in folder.glob("*") if path.is_file()}
    close = nearest(file.name, nearby)
    return suggestion(str(nearby[close]), [str(nearby[close])]) if close else "Paths are relative to the study folder."


def _name_clashes(config: Config, parts: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Names become folders, and macOS does not tell `Line` from `line`."""
    named = [("models", name, name) for name in config.study.models]
    named += [("datasets", source, name) for source, names in parts.items() for name in dict.fromkeys([source, *names])]
    named += [("notebooks", file, Path(file).stem) for file in config.study.notebooks]
    seen = {("datasets", NO_DATASET): "a model without data"}
    for block, entry, name in named:
        if other := seen.get((block, name.lower())):
            yield config.problem((block, entry), f"`{name}` would share a folder with {other}. Rename it.")
        seen[block, name.lower()] = f"`{entry}`"
