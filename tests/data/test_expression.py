import json
import random
import re
import time

import numpy as np
import pytest
from binding_cases import FILES

from bayesmake.data.expression import Memory, evaluate
from bayesmake.data.functions import FUNCTIONS, shaped_as
from bayesmake.data.syntax import parse
from bayesmake.data.value import BadValue, alphabetical, numbers, text

SCOPE = {
    "x": numbers([2.5, -1, 0, 4, np.nan]),
    "k": numbers([3, 1, 2, 3, 7]),
    "g": text(["b", "a", "B", "b", "c"]),
    "m": shaped_as(numbers(range(1, 7)), numbers([2, 3])),
    "a": shaped_as(numbers(range(1, 25)), numbers([2, 3, 4])),
    "body.mass": numbers(2),
    "body mass": numbers(3),
    "prior$sd": numbers(5),
}
R_ANSWERS = [json.loads(line) for line in (FILES / "expressions.jsonl").read_text(encoding="utf-8").splitlines()]
REFUSED_ON_PURPOSE = "no position|subscript has missing|different sizes|does not vary|integers end|nothing to repeat"


def value_of(expression):
    return evaluate(parse(expression), SCOPE, Memory())


@pytest.mark.parametrize("answer", R_ANSWERS, ids=lambda answer: answer["expression"][0])
def test_agrees_with_r(answer):
    data = value_of(answer["expression"][0]).data
    assert list(data.shape) == answer["shape"]
    np.testing.assert_allclose(data.ravel("F"), np.array(answer["values"], float), rtol=1e-13, atol=1e-15)


def test_names_may_be_dotted_back_quoted_or_in_lists():
    assert value_of("body.mass * `body mass` + prior$sd").data.tolist() == [11]


def generated(name):
    """Written by the `answers.R` beside them."""
    return [
        json.loads(line) for line in (FILES.parent / "r" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    ]


def test_generated_expressions_give_the_values_of_r():
    definitions, *answers = generated("expressions")
    scope, agreed = {name: evaluate(parse(written), {}) for name, written in definitions.items()}, 0
    for answer in answers:
        expression = answer["expression"]
        try:
            value = evaluate(parse(expression), scope, Memory())
        except BadValue as error:
            assert re.search(REFUSED_ON_PURPOSE, str(error)), expression
            continue
        assert list(value.data.shape) == answer["shape"], expression
        assert (list(value.levels) if value.kind in ("factor", "ordered") else None) == answer.get("levels"), expression
        expected = [None if each == "NA" else each for each in answer["values"]]
        if value.is_coded:
            assert value.texts().ravel("F").tolist() == expected, expression
        else:
            np.testing.assert_allclose(
                value.data.ravel("F"), np.array(expected, float), 1e-11, 1e-13, err_msg=expression
            )
        agreed += 1
    assert agreed > 0.95 * len(answers) > 500


@pytest.mark.parametrize("in_r", generated("sorted"), ids=lambda labels: ascii(labels[-1]))
def test_levels_sort_as_in_r(in_r):
    assert alphabetical(reversed(in_r)) == in_r


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("k = 3", "write `==`"),
        ("k > 1 and x > 0", "Write `&`"),
        ("k<-1", "`< -`"),
        ("1 < k < 3", "for a range"),
        ("log(k", "ends too soon"),
        ("lgo(k)", "Did you mean `log`?"),
        ("body.mas", "Did you mean `body.mass`?"),
        ("k[0]", "count from 1 to 5"),
        ("k[6]", "no position 6"),
        ("a[, 1]", "2 subscripts for a value that is 2 × 3 × 4"),
        ("k + 1:2", "different sizes, 5 and 2"),
        ("g + 1", "needs numbers"),
        ("g > 'a'", "needs numbers"),
        ("g == 1", "needs numbers"),
        ("mean(1, 2)", "join several with `c()`"),
        ("log(k, bass = 2)", "takes `x` and `base`"),
        ("factor(g, levels = c('a', 'b'))", "leaves out `B` and `c`"),
        ("ifelse(TRUE, k, 0)", "as many values as the test has"),
        ("ifelse(k > 2, factor(g), 'z')", "a factor's codes"),
        ("cbind(factor(g), k)", "a factor's codes"),
        ("c(b = 1, a = 2)[factor(c('a', 'b'))]", "do not match the names"),
        ("c(k, use.names = FALSE)", "no option `use.names`"),
        ("seq(1, 0.5, 1)", "must lead from"),
        ("as.numeric('1_000')", "needs numbers"),
        ("as.integer(3e9)", "integers end"),
        ("system('ls')", "no function `system`"),
        ("1:1e12", "between 0 and 200,000,000"),
        ("rep(k, 1e9)", "between 0 and 200,000,000"),
        ("-" * 5000 + "1", "more than 100 deep"),
        ("log(" * 5000 + "1" + ")" * 5000, "more than 100 deep"),
    ],
    ids=lambda text: text[:24],
)
def test_mistakes_are_explained(expression, words):
    with pytest.raises(BadValue) as caught:
        value_of(expression)
    assert words in str(caught.value)


def random_expression(chance, depth):
    atoms = [
        *"xkgma012",
        "2.5",
        "-1",
        "NA",
        "TRUE",
        "NULL",
        "'b'",
        "Inf",
        "1e308",
        "c(1, 2)",
        "factor(g)",
        "as.Date(k)",
        "''",
    ]
    if depth == 0:
        return chance.choice(atoms)
    parts = [random_expression(chance, chance.randrange(depth)) for _ in range(3)]
    operator = chance.choice(["+", "-", "*", "/", "^", "%%", "%/%", "%in%", ":", "==", "<", "&", "|"])
    return chance.choice(
        [
            f"({parts[0]} {operator} {parts[1]})",
            f"{parts[0]}[{', '.join(chance.choice([part, '']) for part in parts[: chance.randint(1, 3)])}]",
            *(f"{chance.choice(sorted(FUNCTIONS))}({', '.join(parts[:count])})" for count in (0, 1, 1, 1, 2, 2, 3)),
        ]
    )


@pytest.mark.filterwarnings("error")
def test_random_text_gives_a_value_or_a_clear_error():
    chance, values, start = random.Random(1), 0, time.process_time()
    for _ in range(6000):
        expression = random_expression(chance, 3)
        if chance.random() < 0.2:
            at = chance.randrange(len(expression))
            expression = (
                expression[:at] + chance.choice("()[],=`'\"\\$#.eL\n\0é²٣") + expression[at + chance.randrange(2) :]
            )
        try:
            value = value_of(expression)
        except BadValue:
            continue
        except Exception as error:
            raise AssertionError(expression) from error
        assert value.data.dtype == float and value.data.ndim >= 1, expression
        assert value.texts().shape == value.data.shape, expression
        values += 1
    assert values > 500
    assert time.process_time() - start < 20
