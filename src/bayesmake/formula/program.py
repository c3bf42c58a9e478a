"""Writes a formula's Stan program, which depends on the family, the link and whether there are grouping terms."""

import jinja2

from bayesmake.config.study import ModelSettings
from bayesmake.formula.families import family_and_link
from bayesmake.formula.terms import Formula
from bayesmake.layout import shipped


def stan_program(model: ModelSettings) -> str:
    formula = Formula(model.formula or "")
    family, link = family_and_link(model.family, model.link, formula.has_trials)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("stan/formula")),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template("regression.stan.jinja").render(family=family, link=link, grouped=formula.is_grouped)
