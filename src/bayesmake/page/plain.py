"""Writes the first screen as plain text, for the report's notebook."""

from bayesmake.page.outline import Outline
from bayesmake.report.blocks import unmarked


def summary_text(outline: Outline) -> str:
    summary = outline.summary
    lines = [outline.title, " ".join(summary.verdicts), *(f"{each.topic}: {each.text}" for each in summary.answers)]
    lines += ["", f"Fits (posterior mean and {summary.interval})"]
    for line in summary.lines:
        lines.append(f"  {line.badge:<7}  {line.title} {line.subtitle}".rstrip())
        lines += [f"{'':13}{name}: {centre} ({span})" for name, centre, span in line.estimates]
        lines += [f"{'':13}{line.remark}"] * bool(line.remark)
    headed = {"Which model predicts best": summary.comparisons, "What needs attention": summary.attention}
    for heading, findings in headed.items():
        lines += ["", heading] * bool(findings) + [f"  {each.topic}: {each.text}" for each in findings]
    return "\n".join(map(unmarked, lines))
