"""Words what the report says of a step that has no current result."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from textwrap import dedent

from bayesmake.base.wording import listed
from bayesmake.checks.catalogue import FIT_STEPS
from bayesmake.page.steps import PRESENT
from bayesmake.report.blocks import Block, Listing, Paragraph, Section
from bayesmake.steps.job import Status

TITLES = {step.name: step.title for step in (*FIT_STEPS, PRESENT)}
"""They are in the order of the workflow."""

LONGEST_CAUSE = 220


def first_line(message: str) -> str:
    """Returns as much of a cause as suits the first screen."""
    line, _, rest = message.strip().partition("\n")
    if line.endswith(":") and rest:
        line = f"{line} {rest.strip().partition(chr(10))[0]}"
    if len(line) > LONGEST_CAUSE:
        line = line[:LONGEST_CAUSE].rpartition(" ")[0] + "…"
    return line if line.endswith((".", "…", "?")) else f"{line.rstrip(':')}."


def unfinished(id: str, title: str, status: Status) -> Section:
    if status.state == "missing":
        return Section(id=id, title=title, lead=["This has not been run yet."], problem="missing")
    if status.state == "inapplicable":
        return Section(id=id, title=title, lead=[status.message], problem="inapplicable")
    # Indented lines quote a program, and the rest are sentences.
    runs = groupby(status.message.splitlines(), key=lambda line: line.startswith((" ", "\t")))
    blocks: list[Block | None] = []
    for is_quoted, lines in runs:
        blocks += [Listing(text=dedent("\n".join(lines)))] if is_quoted else map(Paragraph, filter(None, lines))
    if status.stale:
        blocks.append(Paragraph("The study has changed since. Run it again to see whether this is mended."))
    if status.log:
        blocks.append(Paragraph(f"The log is `{status.log}`.", tone="note"))
    failed = status.state == "failed"
    what = f"{title} failed" if failed else f"{title} could not run"
    attention = [f"{what}: {first_line(status.message)}"]
    return Section(id=id, title=title, attention=attention, blocks=blocks, problem="failed" if failed else "blocked")


def unfinished_steps(steps: Mapping[str, Status]) -> dict[str, Section]:
    """Returns sections by step. A failure takes in the steps that it blocked, and those not yet run share one."""
    sections: dict[str, Section] = {}
    causes: dict[tuple[str, str], tuple[Section, list[str]]] = {}
    in_state: dict[str, list[str]] = defaultdict(list)
    for step in (step for step in TITLES if step in steps):
        in_state[steps[step].state].append(step)
    for step in (*in_state["failed"], *in_state["blocked"], *in_state["inapplicable"]):
        status = steps[step]
        if status.state == "blocked" and (status.message, status.log) in causes:
            causes[status.message, status.log][1].append(TITLES[step].lower())
        else:
            sections[step] = unfinished(step, TITLES[step], status)
            causes.setdefault((status.message, status.log), (sections[step], []))
    for section, blocked in causes.values():
        if blocked:
            note = f"The steps that need it did not run: {listed(blocked, most=4)}."
            section.blocks.append(Paragraph(note, tone="note"))
    if missing := [step for step in in_state["missing"] if step != PRESENT.name]:
        lead = f"Still to do: {listed([TITLES[step].lower() for step in missing], most=len(TITLES))}."
        sections[missing[0]] = Section(id="missing", title="Not yet run", lead=[lead], problem="missing")
    return sections
