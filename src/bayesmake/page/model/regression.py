"""Writes a formula's model as a statistician would. Its program is arranged for the sampler, not for a reader."""

import re
from functools import partial

from bayesmake.formula.description import Regression
from bayesmake.formula.families import FAMILIES
from bayesmake.program.notes import Definition, DiagramNode, Notes, StatementNote

_statement = partial(StatementNote, variable=None, text="", place=None)


def regression_notes(regression: Regression) -> Notes:
    family = FAMILIES[regression.family]
    name, arguments = family.density.removesuffix(")").split("(", 1)
    arguments = re.sub(r"\b(mu|trials)\b", r"\1[i]", arguments)
    groups = {
        f"u{number}" if len(regression.groups) > 1 else "u": group for number, group in enumerate(regression.groups, 1)
    }
    terms = ["X[i] * beta", *(f"{u.replace('u', 'Z')}[i] * {u}[g[i]]" for u in groups)]
    terms += ["offset[i]"] * ("offset(" in regression.formula)
    mean = "mu[i]" if regression.link == "identity" else f"{regression.link}(mu[i])"

    rows, given = [("i", "1", "N")], arguments.split(", ")
    statements = [_statement(role="likelihood", left="y[i]", distribution=name, arguments=given, loops=rows)]
    nodes = [
        DiagramNode(name="beta", kind="parameter", plates=["K"]),
        DiagramNode(name="X", kind="data", plates=["N"]),
        DiagramNode(name="mu", kind="transformed", plates=["N"]),
        DiagramNode(name="y", kind="outcome", plates=["N"], discrete=family.is_discrete),
        *(DiagramNode(name=each.name, kind="parameter", plates=[]) for each in family.auxiliaries),
    ]
    edges = [("beta", "mu"), ("X", "mu"), ("mu", "y"), *((each.name, "y") for each in family.auxiliaries)]
    for effects, group in groups.items():
        spread = effects.replace("u", "Sigma")
        levels = [("g", "1", str(regression.groups[group]))]
        left, given = f"{effects}[g]", ["0", spread]
        statements += [_statement(role="prior", left=left, distribution="multi_normal", arguments=given, loops=levels)]
        nodes += [
            DiagramNode(name=spread, kind="parameter", plates=[]),
            DiagramNode(name=effects, kind="parameter", plates=[group]),
        ]
        edges += [(spread, effects), (effects, "mu")]
    predictor = Definition(left=mean, operator="=", right=" + ".join(terms), place=None)
    return Notes(statements=statements, definitions=[predictor], nodes=nodes, edges=edges)


def regression_key(regression: Regression) -> str:
    key = f"Here `y` is `{regression.outcome}`, `X` holds the predictors and β their coefficients."
    if regression.groups:
        key += " The effects `u` of the predictors `Z` vary by group `g`, with the covariance Σ."
    return key
