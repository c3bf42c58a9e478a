"""Describes a trained formula for the report."""

from collections.abc import Mapping

import numpy as np

from bayesmake.formula.calls import special, special_of
from bayesmake.formula.censoring import CODES
from bayesmake.formula.description import FurtherPart, Regression
from bayesmake.formula.parts import Part
from bayesmake.formula.ratios import ratio_of_an_auxiliary, ratio_of_the_mean
from bayesmake.formula.regression import TrainedFormula
from bayesmake.formula.special_columns import ranks
from bayesmake.formula.variables import Categories, columns_in, label


def described(trained: TrainedFormula, columns: list[str], values: Mapping[str, np.ndarray]) -> Regression:
    """`values` are the program's data, in which weights that are counts have been written out."""
    specification, parts, outcome = trained.specification, trained.parts, trained.specification.outcome
    terms = [term for part in parts.predicting for term in part.predictors.terms]
    factors, baselines = _factors(trained), {part: _baseline(part) for part in parts.all}
    contrasted = {
        each
        for part in parts.all
        for term in part.predictors.terms
        for each in term
        if label(each) != baselines[part] and not special(each)
    }
    varied = [each.name for each in parts.of_auxiliaries]
    codes = values.get("censoring", np.zeros(0))
    censored = {side: rows for side, code in CODES.items() if code and (rows := int((codes == code).sum()))}
    ratio, meaning = ratio_of_the_mean(
        specification.family, specification.link, outcome.additions, varied, outcome.levels, "right" in censored
    )
    return Regression(
        formula=specification.formula.text,
        family=specification.family.name,
        link=specification.link.name,
        outcome=outcome.name,
        success=outcome.levels[1] if outcome.levels and specification.family.values == "binary" else None,
        references={label(each): levels[0] for each, levels in factors.items() if each in contrasted},
        groups={block.group: len(block.levels) for block in trained.groups.blocks} if trained.groups else {},
        priors=trained.priors.in_use,
        ratio=ratio,
        meaning=meaning,
        ratios=[name for part in parts.predicting for name in _with_a_ratio(part)],
        has_interactions=any(len(term) > 1 for term in terms),
        interactions=[columns_in(*term) for term in terms if len(term) > 1 or any(map(_is_a_smooth_by, term))],
        factors={own[0]: levels for each, levels in factors.items() if len(own := columns_in(each)) == 1},
        further_formulas=[each.text for each in specification.formulas[1:]],
        further=_further(trained),
        columns=columns if any(each.has_dot for each in specification.formulas) else [],
        monotonic=columns_in(*(each for each in factors if special_of("mo", each))),
        censored=censored,
        cases=len(values["y"]) if outcome.additions.weights and (values["weights"] == 1).all() else None,
    )


def _further(trained: TrainedFormula) -> list[FurtherPart]:
    ratios = {each: ratio_of_an_auxiliary(each) for each in trained.parts.of_auxiliaries}
    gaps = trained.gaps.counts if trained.gaps else {}
    return [
        *(FurtherPart(name=each.name, link=each.link, ratio=name, meaning=of) for each, (name, of) in ratios.items()),
        *(FurtherPart(name=name, link="identity", gaps=count) for name, count in gaps.items()),
    ]


def _factors(trained: TrainedFormula) -> dict[str, list[str]]:
    """Returns the levels of each variable that is taken as a factor, and those in use of a monotonic one."""
    variables, found = trained.variables, {}
    for variable in (each for part in trained.parts.all for term in part.predictors.terms for each in term):
        if monotonic := special_of("mo", variable):
            ranked = ranks(monotonic.x, variables)
            found[variable] = [ranked.levels[code] for code in np.unique(ranked.codes)]
            continue
        plain = own.by if (own := special(variable)) else variable
        if plain and isinstance(values := variables.predictor(plain), Categories):
            found[plain] = values.levels
    return found


def _is_a_smooth_by(variable: str) -> bool:
    return bool((smooth := special_of("s", variable)) and smooth.by)


def _baseline(part: Part) -> str | None:
    """Returns the term whose columns add up to 1 in every row: the intercept, or a factor that takes its place."""
    matrix, terms = part.design.matrix, np.array(part.design.terms)
    return next((str(term) for term in dict.fromkeys(terms) if (matrix[:, terms == term].sum(axis=1) == 1).all()), None)


def _with_a_ratio(part: Part) -> list[str]:
    """A baseline has no ratio, nor has a polynomial's or a smooth's coefficient, which cannot change alone."""
    baseline = _baseline(part)
    return [
        name
        for name, term in zip(part.names, part.design.terms[part.columns], strict=True)
        if term != baseline and "poly(" not in term and not term.startswith("s(")
    ]
