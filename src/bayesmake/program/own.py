"""Finds the user's own replicates and pointwise terms, which take the place of derived ones."""

import re
from collections.abc import Mapping

from bayesmake.base.errors import UserError
from bayesmake.base.wording import suggestion
from bayesmake.config.study import OutcomeSettings
from bayesmake.program.distributions import without_glm
from bayesmake.program.sites import Site
from bayesmake.program.tree import Declare, Expr, Loop, Tree, assigned, calls_in, declared, find, names_in, writes_in


def quantities_of(tree: Tree) -> dict[str, Declare]:
    return declared(tree.transformed_parameters) | declared(tree.generated_quantities)


def outcomes_by_hand(tree: Tree) -> set[str]:
    """Returns the data variables that the user has written a replicate or pointwise terms for."""
    own = quantities_of(tree)
    generated = declared(tree.generated_quantities)
    return {text for text in declared(tree.data) if f"{text}_rep" in generated or f"log_lik_{text}" in own}


def unknown_name(word: str, known: list[str], where: str, what: str) -> UserError:
    return UserError(f"{where}: the program has no {what} `{word}`. {suggestion(word, known)}")


class OwnQuantities:
    def __init__(
        self,
        tree: Tree,
        sites: list[Site],
        outcomes: list[str],
        choices: Mapping[str, OutcomeSettings],
        censored: set[str],
    ) -> None:
        """The `censored` outcomes have derived replicates, which the checks censor as the data were."""
        self.tree, self.sites, self.outcomes = tree, sites, outcomes
        self.replicates: dict[str, str] = {}
        self.log_liks: dict[str, str] = {}
        self.expected: dict[str, str] = {}
        self.suggestions: list[str] = []
        self._usable = {text: own for text, own in quantities_of(self.tree).items() if own.shape.type.is_plain}
        is_lone, unused = len(self.outcomes) == 1, set[str]()
        for outcome in self.outcomes:
            choice = choices.get(outcome, OutcomeSettings())
            replicates = [text for text in [f"{outcome}_rep", *["y_rep"] * is_lone] if text in self._usable]
            log_liks = [text for text in [f"log_lik_{outcome}", *["log_lik"] * is_lone] if text in self._usable]
            if choice.replicate:
                self.replicates[outcome] = self._chosen(outcome, "replicate", choice.replicate)
            elif replicates and outcome in censored:
                unused.add(replicates[0])
                self.suggestions.append(
                    f"`{replicates[0]}` may or may not be censored, so derived replicates are used in its place."
                )
            elif replicates and self._is_replicate(replicates[0], outcome):
                self.replicates[outcome] = replicates[0]
            if choice.expected:
                self.expected[outcome] = self._chosen_expected(outcome, choice.expected)
            if choice.log_lik:
                self.log_liks[outcome] = self._chosen(outcome, "log_lik", choice.log_lik)
            elif log_liks and self._has_terms(log_liks[0], outcome):
                self.log_liks[outcome] = log_liks[0]
        self.log_prior = "lprior" if "lprior" in self._usable else None
        self.not_summarised = {
            *self.replicates.values(),
            *self.log_liks.values(),
            *unused,
            "log_lik",
            "y_rep",
            "lprior",
        }
        shapes = [each.shape.axes for text, each in declared(tree.data).items() if text in outcomes and each.shape.axes]
        self.other_replicates = [
            text
            for text, each in declared(tree.generated_quantities).items()
            if text not in self.not_summarised and each.shape.axes in shapes and self._is_drawn_like_an_outcome(text)
        ]
        self._suggest()

    def _is_drawn_like_an_outcome(self, quantity: str) -> bool:
        """An estimate may be drawn too, as a summed-out state is, but never with the likelihood's own arguments."""
        counters = {loop.name for loop in find(Loop, self.tree)}
        stated = (without_glm(site.density) for site in self.sites if site.outcome and site.density)
        draws = [(f"{each.distribution}_rng", names_in(*each.args[1:]) - counters) for each in stated]
        values = self._values_of(quantity)
        return bool(values) and all((each.text, names_in(*each.args) - counters) in draws for each in values)

    def _chosen(self, outcome: str, key: str, quantity: str) -> str:
        if quantity not in self._usable:
            raise unknown_name(quantity, list(self._usable), f"outcomes: {outcome}: {key}", "generated quantity")
        return quantity

    def _chosen_expected(self, outcome: str, quantity: str) -> str:
        own, data = self._usable[self._chosen(outcome, "expected", quantity)], declared(self.tree.data)
        where = f"outcomes: {outcome}: expected"
        if any(site.family and site.family.categories for site in self.sites if site.outcome == outcome):
            raise UserError(f"{where}: the codes of categories have no mean. Remove it.")
        if outcome in data and len(own.shape.axes) != len(data[outcome].shape.axes):
            raise UserError(f"{where}: `{quantity}` must have one element for each of `{outcome}`.")
        return quantity

    def _is_replicate(self, quantity: str, outcome: str) -> bool:
        """A plain draw from the distribution of `log(y)` is on that scale, whatever it is called."""
        if quantity not in declared(self.tree.generated_quantities):
            return False
        is_transformed = any(site.origin and site.origin.steps for site in self.sites if site.outcome == outcome)
        generators = [f"{site.family.name}_rng" for site in self.sites if site.outcome == outcome and site.family]
        if is_transformed and any(value.calls(*generators) for value in self._values_of(quantity)):
            self.suggestions.append(
                f"`{quantity}` is drawn on the scale of the transformed `{outcome}`, so derived replicates, "
                f"on the scale of `{outcome}` itself, are used in its place."
            )
            return False
        return True

    def _has_terms(self, quantity: str, outcome: str) -> bool:
        """A single total leaves nothing to cross-validate, so derived terms serve better where there are any."""
        is_derived = any(site.outcome == outcome for site in self.sites)
        return not (is_derived and self._usable[quantity].variable.is_scalar)

    def _values_of(self, quantity: str) -> list[Expr]:
        steps = writes_in(*self.tree.generated_quantities)
        return [step.value for step in steps if step.value and quantity in assigned(step)]

    def _suggest(self) -> None:
        data = declared(self.tree.data)
        for quantity in declared(self.tree.generated_quantities).keys() & self._usable.keys():
            if quantity in (*self.replicates.values(), *self.log_liks.values()):
                continue
            called = [found.text for found in calls_in(*self._values_of(quantity))]
            shape = self._usable[quantity].shape
            alike = [text for text in self.outcomes if text in data and data[text].shape.axes == shape.axes]
            if any(text.endswith("_rng") for text in called) and (quantity != "y_rep" or len(self.outcomes) > 1):
                key, lacking = "replicate", [text for text in alike if text not in self.replicates]
            elif shape.axes and re.fullmatch(r"ll|log_?lik\w*", quantity, re.IGNORECASE):
                key, lacking = "log_lik", [text for text in alike or self.outcomes if text not in self.log_liks]
            else:
                continue
            if lacking and quantity != f"{lacking[0]}_rep":
                what = "a replicate" if key == "replicate" else "the pointwise log-likelihood"
                self.suggestions.append(
                    f"`{quantity}` looks like {what} of `{lacking[0]}`. If it is, and should be used, add "
                    f"`outcomes: {{{lacking[0]}: {{{key}: {quantity}}}}}` to the model's entry."
                )
        self.suggestions.sort()
