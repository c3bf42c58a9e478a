"""Lays out the report, with a chapter for each dataset or for each model that is fitted to many."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from bayesmake.base.paths import NO_DATASET
from bayesmake.base.wording import count
from bayesmake.checks import explore
from bayesmake.config.report import SMALL_STUDY
from bayesmake.page.across import across_datasets, all_comparisons, all_fits
from bayesmake.page.checklist import checklist
from bayesmake.page.methods import methods
from bayesmake.page.outline import Entry, Outline, Part
from bayesmake.page.reported import ReportedFit, ReportedStudy
from bayesmake.page.summary import RUN_AGAIN, attention_of, comparison_place, out_of_date, summary_of
from bayesmake.report.blocks import Figure, Paragraph, Section, Table, flattened
from bayesmake.report.canvas import Canvas
from bayesmake.report.files import save_table, save_tables
from bayesmake.steps.core import BIND

MANY_DATASETS = 7
MOST_MODEL_CHAPTERS = 12
MOST_FITS_IN_FULL = 24
MOST_EXCEPTIONS = 5
_UNDRAWN = (
    "In a study of this size only the fits that need attention have figures. "
    "For all of them, set `report: {figures: all}` in the config."
)


def outline_of(study: ReportedStudy) -> Outline:
    """Outlines the report, and writes the figures and tables that are about more than one fit."""
    return _Outliner(study).outline()


class _Outliner:
    def __init__(self, study: ReportedStudy) -> None:
        self.study = study
        by_model: dict[str, list[ReportedFit]] = {}
        for fit in study.fits:
            by_model.setdefault(fit.model, []).append(fit)
        many = [model for model, fits in by_model.items() if len(fits) >= MANY_DATASETS]
        self.grouped = {model: by_model[model] for model in many[:MOST_MODEL_CHAPTERS] if len(study.fits) > SMALL_STUDY}
        self.anchors: dict[str, str] = {}
        self._first_part_with: dict[bytes, Part] = {}
        self._first_part_of: dict[str, Part] = {}

    def outline(self) -> Outline:
        study, config = self.study, self.study.config
        single = [fit for fit in study.fits if fit.model not in self.grouped]
        in_full = {fit.anchor for fit in sorted(single, key=lambda fit: fit.concern)[:MOST_FITS_IN_FULL]}
        by_dataset: dict[str, list[ReportedFit]] = {}
        for fit in single:
            if fit.anchor in in_full:
                by_dataset.setdefault(fit.dataset, []).append(fit)
        order = {name: place for place, name in enumerate(config.datasets)}
        datasets = sorted(by_dataset.values(), key=lambda fits: order.get(fits[0].source, len(order)))

        chapters = [self._model_chapter(model, fits) for model, fits in self.grouped.items()]
        chapters += [self._dataset_chapter(fits) for fits in datasets]
        chapters += self._remaining_fits([fit for fit in single if fit.anchor not in in_full])
        chapters += self._remaining_comparisons()
        chapters += self._exceptions([fit for fits in self.grouped.values() for fit in fits])
        for name, entry in study.notebooks.items():
            self.anchors[f"notebook:{name}"] = f"notebook:{name}"
            warning = f"This notebook is out of date. {RUN_AGAIN}" * (entry.section.problem == "stale")
            chapters.append(Part(f"notebook:{name}", name, "Notebook", warning=warning, entries=[entry]))
        chapters.append(Part("methods", "Methods", "For the paper", entries=self._entries(*methods(study))))
        chapters.append(
            Part("checklist", "Reporting checklist", "For the paper", entries=self._entries(checklist(study)))
        )

        save_table(all_fits(study.fits, "fits"), study.out)
        summary = summary_of(study, self.grouped, self.anchors)
        if summary.more_attention:
            rows = [[finding.topic, finding.text] for finding in attention_of(study, self.anchors)]
            save_table(Table(name="attention", columns=["Concerns", "Finding"], rows=rows), study.out)
        return Outline(config.title, config.description, summary, chapters, study.version)

    def _entries(self, *sections: Section) -> list[Entry]:
        save_tables(sections, self.study.out)
        return [Entry(section, self.study.out) for section in sections]

    def _dataset_chapter(self, fits: Sequence[ReportedFit]) -> Part:
        study, dataset = self.study, fits[0].dataset
        if dataset == NO_DATASET:
            chapter = Part(f"dataset:{dataset}", "Models without data")
        else:
            description = study.config.datasets[fits[0].source].description
            chapter = Part(f"dataset:{dataset}", dataset, "Dataset", description=description)
        entries = {fit.anchor: fit.entries() for fit in fits}
        if not self._lift(BIND.name, entries, chapter):
            chapter.entries += _shared_account(list(entries.values()))
        self._lift(explore.CHECK.name, entries, chapter)
        if dataset == NO_DATASET:
            chapter.entries = []
            self.anchors |= {f"{fit.anchor}:{id}": fit.anchor for fit in fits for id in (BIND.name, explore.CHECK.name)}
        if comparison := study.comparisons.get(dataset):
            chapter.entries.append(comparison)
            self.anchors[comparison_place(dataset)] = chapter.anchor_of(comparison)
        chapter.parts = [self._fit(fit, entries[fit.anchor]) for fit in fits]
        return chapter

    def _lift(self, id: str, entries: dict[str, list[Entry]], chapter: Part) -> bool:
        """Moves a section up to the dataset if it is the same for every fit that has it."""
        copies = {anchor: entry for anchor, own in entries.items() if (entry := _find(id, own))}
        if len({_fingerprint(entry) for entry in copies.values()}) != 1:
            return False
        chapter.entries.append(next(iter(copies.values())))
        for anchor, entry in copies.items():
            entries[anchor].remove(entry)
            self.anchors[f"{anchor}:{id}"] = chapter.anchor_of(entry)
        return True

    def _fit(self, fit: ReportedFit, entries: list[Entry]) -> Part:
        part = Part(fit.anchor, fit.model, subtitle=fit.subtitle, badge=fit.badge)
        if fit.stale and fit.digest.sampled:
            part.warning = f"{out_of_date(fit)} {RUN_AGAIN}"
        self._show_model(fit.model, part)
        for entry in entries:
            if entry.section.id == explore.CHECK.name and entry.section.problem is None:
                first = self._first_part_with.setdefault(_fingerprint(entry), part)
                entry = entry if first is part else replace(entry, same_as=first)
            part.entries.append(entry)
        if not fit.digest.drawn and fit.digest.sampled:
            note = Section(id="undrawn", title="", blocks=[Paragraph(_UNDRAWN, tone="note")])
            part.entries.append(Entry(note, self.study.out))
        self.anchors |= {anchor: anchor for anchor in (part.anchor, *map(part.anchor_of, part.entries))}
        return part

    def _show_model(self, model: str, part: Part) -> None:
        first = self._first_part_of.setdefault(model, part)
        if first is part:
            part.description = self.study.config.models[model].description
            self.anchors[f"model:{model}"] = part.anchor
        if entry := self.study.model(model):
            part.entries.append(entry if first is part else replace(entry, same_as=first))

    def _model_chapter(self, model: str, fits: Sequence[ReportedFit]) -> Part:
        config, folder = self.study.config, self.study.out / "models" / model
        chapter = Part(f"model:{model}", model, f"Model, on {count(len(fits), 'dataset')}")
        section = across_datasets(model, fits, Canvas(folder, vector=config.report.vector, interval=config.interval))
        save_tables([section], folder)
        if not all(fit.digest.drawn for fit in fits):
            section.blocks.append(Paragraph(_UNDRAWN, tone="note"))
        self._show_model(model, chapter)
        if len({fit.source for fit in fits}) == 1:
            words = config.datasets[fits[0].source].description
            for entry in _shared_account([fits[0].entries(), fits[-1].entries()]):
                entry.section.blocks = [Paragraph(words)] if words else []
                chapter.entries.insert(0, entry)
        chapter.entries.append(Entry(section, folder))
        self.anchors |= {fit.anchor: chapter.anchor_of(chapter.entries[-1]) for fit in fits}
        return chapter

    def _exceptions(self, fits: Sequence[ReportedFit]) -> list[Part]:
        exceptions = sorted((fit for fit in fits if _is_exception(fit)), key=lambda fit: fit.concern)
        if not exceptions:
            return []
        gravest = exceptions[:MOST_EXCEPTIONS]
        lead = f"Of the {count(len(fits))} fits, {count(len(exceptions))} need{'s' * (len(exceptions) == 1)} attention."
        if len(gravest) < len(exceptions):
            lead += (
                f" The {len(gravest)} gravest are shown here. The findings on the others are in the summary, and their "
                "figures and tables are in their folders under `fits/`."
            )
        entries = self._entries(Section(id="exceptions", title="", lead=[lead]))
        parts = [self._fit(fit, fit.entries()) for fit in gravest]
        return [Part("exceptions", "Exceptions in detail", entries=entries, parts=parts)]

    def _remaining_fits(self, fits: Sequence[ReportedFit]) -> list[Part]:
        if not fits:
            return []
        self.anchors |= {fit.anchor: "other-fits" for fit in fits}
        lead = f"The page has no room to show {count(len(fits), 'fit')} in full. Their results are under `fits/`."
        section = Section(id="fits", title="", lead=[lead], blocks=[all_fits(fits, "other-fits")])
        return [Part("other-fits", "Other fits", entries=self._entries(section))]

    def _remaining_comparisons(self) -> list[Part]:
        rest = {
            name: entry for name, entry in self.study.comparisons.items() if comparison_place(name) not in self.anchors
        }
        self.anchors |= {comparison_place(name): "comparisons" for name in rest}
        return [Part("comparisons", "Model comparisons", entries=self._entries(all_comparisons(rest)))] if rest else []


def _find(id: str, entries: list[Entry]) -> Entry | None:
    found = (entry for entry in entries if entry.section.id == id)
    return next((entry for entry in found if entry.section.problem not in ("failed", "blocked")), None)


def _shared_account(fits: list[list[Entry]]) -> list[Entry]:
    """Takes from each fit's account of its data the opening sentences, and the blocks, that all of them have."""
    accounts = [entry for entries in fits if (entry := _find(BIND.name, entries))]
    side_by_side = zip(*(entry.section.lead for entry in accounts), strict=False)
    lead = [sentences[0] for sentences in takewhile(lambda sentences: len(set(sentences)) == 1, side_by_side)]
    if not lead:
        return []
    blocks = [block for block in accounts[0].section.blocks if all(block in each.section.blocks for each in accounts)]
    shared = accounts[0].section.model_copy(update={"lead": lead, "attention": [], "blocks": blocks})
    for section in (entry.section for entry in accounts):
        section.lead, section.blocks = section.lead[len(lead) :], [b for b in section.blocks if b not in blocks]
        section.title = section.title if section.lead or section.attention else ""
    return [Entry(shared, accounts[0].folder)]


def _is_exception(fit: ReportedFit) -> bool:
    return bool(fit.digest.attention) or fit.badge in ("warn", "fail", "error")


def _fingerprint(entry: Entry) -> bytes:
    files = [entry.folder / block.file for block in flattened(entry.section.blocks) if isinstance(block, Figure)]
    return b"".join([entry.section.model_dump_json().encode(), *(file.read_bytes() for file in files if file.exists())])
