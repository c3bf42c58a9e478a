"""Turns levels into the integers that Stan takes."""

from collections.abc import Sequence

import numpy as np

from bayesmake.base.wording import count, quoted
from bayesmake.data.account import Coding
from bayesmake.data.binding.assembly import axis_names
from bayesmake.data.binding.sizes import known_values
from bayesmake.data.binding.stan_expression import size_of
from bayesmake.data.binding.variable import Problems, Variable
from bayesmake.data.expression import under_training
from bayesmake.data.rows import check_spelling
from bayesmake.data.value import BadValue, Value, common_levels


def code_all(
    variables: list[Variable], block: list[Variable], binary: set[str], rows_were_removed: bool, problems: Problems
) -> None:
    """Codes some variables of the data `block`, whose others give sizes and names. `binary` has the 0/1 outcomes."""
    known, named = known_values(block), axis_names(block)
    sharing: dict[str, list[Variable]] = {}
    for variable in variables:
        value, declaration = variable.value, variable.declaration
        if value is None or not value.is_coded or variable.failed:
            continue
        lower, upper = (size_of(bound, known) for bound in (declaration.lower, declaration.upper))
        is_binary = (declaration.lower, declaration.upper) == ("0", "1") or (variable.name in binary and lower != 1)
        if value.behind and _suits(value.behind, variable, is_binary, lower, upper):
            _keep_numbers(variable)
        elif not value.levels:
            variable.value = value.holding(value.data)
        elif not _is_categorical(variable, is_binary, problems):
            continue
        elif is_binary:
            _code_as_binary(variable, problems)
        elif lower == 0 and declaration.upper is None:
            advice = "Declare `<lower=0, upper=1>` for 0/1 codes, or `<lower=1>` for 1, 2, 3…"
            problems.add(variable, f"holds the categories {quoted(value.levels)}, and not counts", advice)
        else:
            # Home and away teams are both numbered up to J, and so must be numbered alike.
            is_shared = declaration.upper is not None and declaration.upper.isidentifier()
            sharing.setdefault(str(declaration.upper) if is_shared else f" {variable.name}", []).append(variable)
    for size, group in sharing.items():
        _code_together(group, size_of(group[0].declaration.upper, known), named.get(size), rows_were_removed, problems)


def code_as_trained(variable: Variable, coding: Coding | None, problems: Problems) -> None:
    value = variable.held
    if coding is None or (coding.are_own_numbers and (value.behind or not value.is_coded)):
        if value.is_coded and value.levels and not value.behind:
            problems.add(variable, f"has numbers in the training data, but here {problems.dataset.why_text(value)}")
        variable.value, variable.coding = value.unlabelled(), coding
        return
    try:
        _apply(variable, under_training(value, coding.levels), coding.codes)
    except BadValue as error:
        problems.add(variable, f"cannot be coded, as {error}")


def _suits(numbers: Sequence[float], variable: Variable, is_binary: bool, lower: int | None, upper: int | None) -> bool:
    """Tells whether labelled numbers can stand as they are. If not, they are numbered afresh, as any factor is."""
    if is_binary:
        return set(numbers) <= {0, 1} or variable.declaration.base != "int"
    if variable.declaration.base != "int" or lower != 1:
        return True
    is_index = upper is None and variable.declaration.upper is not None
    return min(numbers) >= 1 and (max(numbers) == len(numbers) if is_index else max(numbers) <= (upper or np.inf))


def _keep_numbers(variable: Variable) -> None:
    value = variable.held
    if variable.declaration.base == "int" and all(number == int(number) for number in value.behind):
        _apply(variable, value, [int(number) for number in value.behind], are_own_numbers=True)
    variable.value = value.unlabelled()


def _is_categorical(variable: Variable, is_binary: bool, problems: Problems) -> bool:
    value, dataset = variable.held, problems.dataset
    doubt = dataset.doubt_about_text(value) if value.kind == "text" else None
    # Identifiers such as "007" are fair levels of a group. Anywhere else, digits as text are a column misread.
    is_index = variable.declaration.lower == "1" and all(level.isdecimal() for level in value.levels)
    if variable.declaration.base != "int" and not is_binary:
        problems.add(variable, f"must be numbers, but {dataset.why_text(value)}")
    elif doubt and not is_index:
        advice = f"If these really are categories, use `factor({variable.written})`."
        problems.add(variable, f"is text: {doubt}", advice)
    else:
        try:
            check_spelling(value, variable.written)
        except BadValue as error:
            problems.add(variable, f"cannot be coded, as {error}")
    return not variable.failed


def _code_as_binary(variable: Variable, problems: Problems) -> None:
    value = variable.held
    levels = value.levels if len(value.levels) == 2 else value.used_levels()
    if len(levels) == 2:
        _apply(variable, value.recoded(levels), [0, 1])
    else:
        example = f'{variable.name}: {variable.written} == "{value.levels[-1]}"'
        what = f"has {count(len(levels), 'level')} ({quoted(levels)}), and 0/1 takes two"
        problems.add(variable, what, f"Say which is 1 under `data:`, as in `{example}`.")


def _code_together(
    group: list[Variable], size: int | None, names: Sequence[str] | None, rows_were_removed: bool, problems: Problems
) -> None:
    values = [variable.held for variable in group]
    levels = common_levels(values)
    used = {level for value in values for level in value.used_levels()}
    is_ours = size is None and (group[0].declaration.upper or "").isidentifier()
    if names is not None and used <= set(names) and len(set(names)) == len(names):
        levels = list(names)
    elif (size is not None and len(levels) > size) or (is_ours and rows_were_removed and values[0].kind != "ordered"):
        # A program that is told the number of levels cannot depend on their codes, so those filtered away can go.
        levels = [level for level in levels if level in used]
    if size is not None and len(levels) > size:
        problems.add(group[0], f"has {count(len(levels), 'level')} ({quoted(levels)}), and its upper bound is {size}")
        return
    for variable, value in zip(group, values, strict=True):
        _apply(variable, value.recoded(levels), list(range(1, len(levels) + 1)))


def _apply(variable: Variable, factor: Value, codes: list[int], are_own_numbers: bool = False) -> None:
    counts = np.bincount(factor.data[~factor.missing].astype(int), minlength=len(codes) + 1)[1:]
    variable.value = factor.holding(factor.by_level(codes))
    variable.coding = Coding(
        variable=variable.name,
        source=(variable.source.sole_name or variable.source.text) if variable.source else variable.name,
        levels=list(factor.levels),
        codes=codes,
        counts=counts.tolist(),
        are_own_numbers=are_own_numbers,
    )
