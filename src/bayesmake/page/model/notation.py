"""Writes a program's likelihood and priors as a table in mathematical notation."""

from dataclasses import dataclass
from html import escape
from itertools import groupby

from bayesmake.page.model.mathematics import Math, bracketed, distribution, expression, joined, symbol, word
from bayesmake.program.description import Declaration, Program
from bayesmake.program.notes import Definition, Notes, StatementNote

MOST_EQUATIONS = 60

DRAWN_FROM, EQUALS, _ADDS = Math("∼", r"\sim"), Math("=", "="), Math("+=", r"\mathrel{+}=")
_IN, _INFINITY = Math(" ∈ ", r" \in "), Math("∞", r"\infty")
_ROLES = {"likelihood": "Likelihood", "unknown": "Other terms", "definition": "where", "prior": "Prior"}
_BOUNDED_KINDS = ("simplex", "corr_matrix", "cholesky_factor_corr", "unit_vector")


@dataclass(frozen=True)
class Equation:
    role: str
    left: Math
    relation: Math
    right: Math
    remark: Math


def equations(program: Program, notes: Notes) -> list[Equation]:
    parameters = {declaration.name: declaration for declaration in program.parameters}
    found = [_stated(statement, parameters.get(statement.variable or "")) for statement in notes.statements]
    found += map(_defined, notes.definitions)
    stated = {statement.variable for statement in notes.statements}
    if all(statement.variable or statement.role == "likelihood" for statement in notes.statements):
        unstated = [each for each in program.parameters if each.name not in stated]
        found += [_unstated(each, each.name in program.improper) for each in unstated]
    return sorted(found, key=lambda equation: list(_ROLES).index(equation.role))


def _remark(step: StatementNote | Definition, *others: Math) -> Math:
    loops = [
        joined([symbol(variable) + Math(" = ", " = ") + expression(start), Math("…", r"\ldots"), expression(end)])
        for variable, start, end in step.loops
    ]
    conditions = [word("if ") + joined(map(expression, step.conditions), word(" and "))] * bool(step.conditions)
    return joined((each for each in (*loops, *conditions, *others) if each.html), word("; "))


def _defined(definition: Definition) -> Equation:
    relation = EQUALS if definition.operator == "=" else word(definition.operator)
    left, right = expression(definition.left), expression(definition.right)
    return Equation("definition", left, relation, right, _remark(definition))


def _range(lower: str | None, upper: str | None) -> Math:
    ends = expression(lower) if lower else Math("−", "-") + _INFINITY, expression(upper) if upper else _INFINITY
    return bracketed(joined(ends))


def _constraint(declaration: Declaration | None) -> Math:
    if declaration is None:
        return Math()
    name, lower, upper = symbol(declaration.name), declaration.lower, declaration.upper
    if lower and upper:
        return name + _IN + _range(lower, upper)
    if bound := lower or upper:
        return name + (Math(" &gt; ", " > ") if lower else Math(" &lt; ", " < ")) + expression(bound)
    is_plain = declaration.is_elementwise
    return Math() if is_plain else word(declaration.kind.replace("_", " "))


def _stated(statement: StatementNote, parameter: Declaration | None) -> Equation:
    remarks = [_constraint(parameter)]
    if statement.lower or statement.upper:
        remarks.append(word("truncated to ") + _range(statement.lower, statement.upper))
    family, _, suffix = (statement.distribution or "").rpartition("_")
    if side := {"lccdf": "on the right", "lcdf": "on the left", "interval": "in an interval"}.get(suffix):
        remarks.append(word(f"censored {side}"))
    remark = _remark(statement, *remarks)
    if statement.left is None or statement.distribution is None:
        term = expression(statement.text.partition("+=")[2].rstrip("; ") or statement.text)
        return Equation(statement.role, word("log density"), _ADDS, term, remark)
    right = distribution(family if side else statement.distribution, statement.arguments)
    return Equation(statement.role, expression(statement.left), DRAWN_FROM, right, remark)


def _unstated(parameter: Declaration, improper: bool) -> Equation:
    right, remark = word("flat (improper)" if improper else "implied"), _constraint(parameter)
    if parameter.lower and parameter.upper:
        right, remark = distribution("uniform", [parameter.lower, parameter.upper]), word("from its bounds")
    elif parameter.kind in _BOUNDED_KINDS:
        right = word("Uniform")
    return Equation("prior", symbol(parameter.name), DRAWN_FROM, right, remark)


def _by_role(found: list[Equation]) -> list[tuple[str, Equation]]:
    """Labels the first equation of each role with that role's name."""
    return [
        ("" if place else _ROLES[role], equation)
        for role, group in groupby(found, key=lambda equation: equation.role)
        for place, equation in enumerate(group)
    ]


def as_html(found: list[Equation]) -> str:
    rows = [
        f'<tr{" class=first" * (role not in ("", _ROLES["definition"]))}><th scope="row">{escape(role)}</th>'
        f'<td class="math left">{each.left.html}</td> <td class="math relation">{each.relation.html}</td> '
        f'<td class="math right">{each.right.html}</td> <td class="math range">{each.remark.html}</td></tr>'
        for role, each in _by_role(found[:MOST_EQUATIONS])
    ]
    return f'<table class="notation"><tbody>{"".join(rows)}</tbody></table>'


def as_latex(found: list[Equation]) -> str:
    rows = [
        f"&{word(role).latex} & {each.left.latex} &{each.relation.latex} {each.right.latex} && {each.remark.latex}"
        for role, each in _by_role(found)
    ]
    return "% Needs \\usepackage{amsmath}\n\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}\n"
