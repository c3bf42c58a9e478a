"""Writes a formula's Stan program. It follows the family, the link and the kinds of term, and never the data."""

from dataclasses import replace

import jinja2

from bayesmake.config.study import ModelSettings, OutcomeSettings
from bayesmake.formula.families import without_zeros
from bayesmake.formula.links import LINKS
from bayesmake.formula.specification import Specification
from bayesmake.layout import shipped
from bayesmake.program.inspection import Inspection, inspect_text

_DECLARATIONS = {
    "real": "vector[N]",
    "positive": "vector<lower=0>[N]",
    # A simulated value that is rounded onto an edge could not be fitted, and these bounds show it.
    "proportion": "vector<lower=1e-300, upper=0.9999999999999998>[N]",
    "binary": "array[N] int<lower=0, upper=1>",
    **dict.fromkeys(["count", "successes"], "array[N] int<lower=0>"),
    **dict.fromkeys(["ordered", "unordered"], "array[N] int<lower=1, upper=categories>"),
}


def has_scaled_sigma(specification: Specification) -> bool:
    """Stan's tail probabilities vanish 8 sds out, so chains that need them start with a sigma of the right size."""
    additions, names = specification.additions, [each.name for each in specification.constant_auxiliaries]
    return bool(additions.censoring or additions.limits) and specification.family.values == "real" and "sigma" in names


def inspected(model: ModelSettings) -> Inspection:
    """Inspects the program as any other, and then adds what is known of it but cannot be read from its text."""
    specification = Specification(model)
    not_outcomes = {"known": OutcomeSettings(exclude=True)} if specification.of_gaps else {}
    inspection = inspect_text(stan_program(specification), not_outcomes)
    parents = inspection.program.prior_parents
    known = {
        # The priors are all proper, though they come from data.
        "improper": [],
        # A gap keeps its estimate when other values of its row are changed, and is no group's child.
        "read_by_group_priors": [],
        "prior_parents": {name: [each for each in own if each != "z"] for name, own in parents.items()},
        # Simulated values are censored as the real ones were, and weights that are counts have been written out.
        "no_refit": None,
        "likelihood_hints": [each.name for each in inspection.program.data if each.name.endswith("_information")],
    }
    program, sampled = (
        inspection.program.model_copy(update=known),
        inspection.sampled.model_copy(update={"improper": []}),
    )
    return replace(inspection, program=program, sampled=sampled)


def stan_program(specification: Specification) -> str:
    family, link, additions = specification.family, specification.link, specification.additions
    varied = {each.name: LINKS[each.link] for each in specification.of_auxiliaries}
    has_several = specification.has_several_parts
    by_row = bool(additions.censoring or additions.limits or additions.weights or family.zeros)
    uses = {function: specification.uses(function) for function in ("s", "mo", "mi")}
    is_grouped = any(each.is_grouped for each in specification.formulas)
    only_coefficients = not (is_grouped or any(uses.values()))
    # Stan multiplies a vector by a single number only with a plain `*`.
    derived = {name: text if varied else text.replace(".*", "*") for name, text in family.derived}
    arguments = list(family.arguments)
    if additions.errors:
        derived |= {"spread": "hypot(errors, sigma)"} if additions.has_sigma else {}
        arguments[arguments.index("sigma")] = "spread" if additions.has_sigma else "errors"
    vectors = {"mu", "trials", "errors", *varied, *derived}
    is_plain = not (has_several or by_row or additions.errors)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("stan/formula")),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template("regression.stan.jinja").render(
        family=family,
        plain=without_zeros(family),
        link=link,
        additions=additions,
        declaration=_DECLARATIONS[family.values],
        constants=specification.constant_auxiliaries,
        scaled_sigma=has_scaled_sigma(specification),
        varied=varied,
        derived=derived,
        several=has_several,
        grouped=is_grouped,
        uses=uses,
        only_coefficients=only_coefficients,
        categorical_glm=family.values == "unordered" and only_coefficients and not by_row,
        glm=family.glm if is_plain and link.name == family.links[0] else None,
        by_row=by_row,
        arguments=", ".join(f"{each}[n]" if by_row and each in vectors else each for each in arguments),
    )
