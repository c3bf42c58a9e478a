"""Shows a model's notation, diagram and program, and what could not be derived from it."""

import re
from pathlib import Path

from bayesmake.base.errors import UserError
from bayesmake.base.wording import count, listed
from bayesmake.config.study import ModelSettings
from bayesmake.formula.description import Regression
from bayesmake.page.model import diagram, notation
from bayesmake.program.description import Program
from bayesmake.program.notes import Notes, Obstacle, Slip
from bayesmake.report.blocks import Block, Fold, Listing, Paragraph, Rendered, Section
from bayesmake.report.style import fitted_label

MOST_OBSTACLES = 10
MOST_NAMED_VALUES = 12


def model_section(
    settings: ModelSettings, text: str, program: Program, notes: Notes, regression: Regression | None, out: Path
) -> Section:
    """Saves the notation and the diagram under `out`. A formula has its `regression` once it has met data."""
    remarks: list[Slip | Obstacle] = [*notes.slips, *notes.obstacles]
    marked = [each.place.line for each in remarks if each.place and _is_main_file(each.place.file, settings)]
    listing = Listing(text=text, language="stan", numbered=True, marked=marked)
    title = f"The program, `{settings.stan}`" if settings.stan else "The Stan program written for this formula"
    if settings.formula:
        blocks = [Listing(text="\n".join(settings.formulas)), *(_regression(regression, out) if regression else [])]
    else:
        caption = "The likelihood and priors."
        table = _notation(notation.equations(program, notes), caption, out)
        blocks = [table, _diagram(notes, out), *map(Paragraph, notes.suggestions)]
    blocks.append(Fold(title=title, blocks=[listing]))
    if notes.converted:
        text = f"The program is in Stan's syntax from before 2.33. `bayesmake upgrade {settings.stan}` rewrites it."
        blocks.append(Paragraph(text, tone="note"))
    blocks += [Paragraph(str(each), tone="note") for each in notes.slips if each.kind == "unused_data"][:MOST_OBSTACLES]
    # One that spoils a fit is among that fit's findings.
    slips = [str(each) for each in notes.slips if each.kind != "unused_data" and not each.spoils_the_fit]
    blocks += [Paragraph(_obstacle(each), tone="note") for each in notes.obstacles if each.may_be_searched]
    obstacles = [_obstacle(each) for each in notes.obstacles if not each.may_be_searched]
    attention = list(dict.fromkeys([*slips, *obstacles]))[:MOST_OBSTACLES]
    return Section(id="model", title="Model", lead=_lead(settings, program), attention=attention, blocks=blocks)


def _regression(regression: Regression, out: Path) -> list[Block | None]:
    from bayesmake.page.model.regression import WrittenRegression

    try:
        written = WrittenRegression(regression)
    except UserError:
        # The results may be those of a release that took a formula which is now refused.
        return []
    caption = f"The model in notation, for each row i. {written.key} The priors are listed with each fit."
    return [_notation(written.equations, caption, out), _diagram(written.graph, out)]


def _is_main_file(file: str, settings: ModelSettings) -> bool:
    return settings.stan is not None and Path(file).name == Path(settings.stan).name


def _lead(settings: ModelSettings, program: Program) -> list[str]:
    if settings.formula:
        return []
    if not program.parameters:
        return ["The program has no parameters."]
    given = [f"`{name}` is {_value(value)}" for name, value in settings.data.items()]
    return [f"Here {listed(given, most=MOST_NAMED_VALUES)}."] if given else []


def _value(value: object) -> str:
    text = f"({', '.join(map(str, value))})" if isinstance(value, list) else str(value)
    return f"`{fitted_label(text.replace('`', ''), 80)}`"


def _obstacle(obstacle: Obstacle) -> str:
    place = f" (`{obstacle.place.file}`, line {obstacle.place.line})" if obstacle.place else ""
    return f"{obstacle.problem.removesuffix('.')}{place}. {obstacle.advice}"


def _saved(out: Path, file: str, text: str) -> str:
    (out / file).parent.mkdir(parents=True, exist_ok=True)
    (out / file).write_text(text, encoding="utf-8")
    return file


def _notation(equations: list[notation.Equation], caption: str, out: Path) -> Rendered | None:
    if not equations:
        return None
    if any(re.match(r"\w*(?<!Multi)(?<!Skew)Normal\(", each.right.html) for each in equations):
        caption += " A normal's second argument is its standard deviation."
    if len(equations) > notation.MOST_EQUATIONS:
        caption += f" The last {count(len(equations) - notation.MOST_EQUATIONS)} lines are left out here."
    files = {"LaTeX": _saved(out, "tables/notation.tex", notation.as_latex(equations))}
    return Rendered(html=notation.as_html(equations), caption=caption, counts_as="table", files=files)


def _diagram(notes: Notes, out: Path) -> Block | None:
    if any(statement.role == "unknown" for statement in notes.statements):
        reason = "No graph is drawn, since not every statement could be told to be likelihood or prior."
        return Paragraph(reason, tone="note")
    graph, left_out = diagram.Diagram(notes.nodes, notes.edges), []
    for kind, name in (("transformed", "computed quantities"), ("data", "predictors")):
        if len(graph.nodes) > diagram.MOST_NODES:
            graph = graph.without([node.name for node in graph.nodes if node.kind == kind])
            left_out.append(name)
    if len(graph.nodes) > diagram.MOST_NODES:
        return Paragraph(f"With {count(len(graph.nodes), 'variable')}, the model is too large to draw.", tone="note")
    if not graph.nodes:
        return None
    kinds = {node.kind for node in graph.nodes}
    shaded = kinds & {"outcome", "data"}
    keys = {
        "shaded nodes are observed" + " (outcomes darker)" * (len(shaded) == 2): bool(shaded),
        "open nodes are estimated": "parameter" in kinds,
        "double ones are computed from their parents": "transformed" in kinds,
        "square ones are discrete": any(node.discrete for node in graph.nodes),
    }
    caption = f"The model as a graph: {listed([key for key, applies in keys.items() if applies])}."
    caption += " A plate repeats what it holds." * any(node.plates for node in graph.nodes)
    caption += f" To keep it readable, {listed(left_out)} are left out." * bool(left_out)
    picture = diagram.svg(graph)
    files = {"SVG": _saved(out, "figures/diagram.svg", picture)}
    return Rendered(html=picture, caption=caption, counts_as="figure", files=files)
