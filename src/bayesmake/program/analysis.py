"""Works out all that must be known of a program before any Stan is written."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from bayesmake.config.study import OutcomeSettings
from bayesmake.program import densities, priors
from bayesmake.program.conditionals import with_conditionals
from bayesmake.program.description import Factor, Outcome, Support
from bayesmake.program.expansion import adds_to_target, expanded_model, with_fixed_grains
from bayesmake.program.flow import Flow, variables
from bayesmake.program.notes import Obstacle
from bayesmake.program.obstacles import Soundness, obstacle, obstacle_for
from bayesmake.program.origins import Origins
from bayesmake.program.own import OwnQuantities, outcomes_by_hand, quantities_of, unknown_name
from bayesmake.program.printing import show
from bayesmake.program.probes import declared_categories
from bayesmake.program.probing import component
from bayesmake.program.reductions import with_named_summaries
from bayesmake.program.simulation import ForwardSimulation
from bayesmake.program.sites import Classifier, Site
from bayesmake.program.sums import summands
from bayesmake.program.terms import Term
from bayesmake.program.tree import (
    REAL,
    Assign,
    Command,
    Declare,
    Expr,
    Increment,
    Statement,
    Tilde,
    Tree,
    assigned,
    call,
    calls_in,
    declared,
    find,
    indexed,
    names_in,
    writes_in,
)

_CODED = ("binary", "ordinal", "categorical")
_SEARCHED = "The checks try to draw it by running the program at many values, but it gets no predictions or effects."
_BY_HAND = "In `generated quantities`, add `y_rep` and `log_lik` for the checks, and `lprior` for sensitivity."


class Analysis:
    def __init__(self, written: Tree, choices: Mapping[str, OutcomeSettings], derives: bool = True) -> None:
        """Without `derives`, the model block is left as it is, and only the user's own quantities are offered."""
        has_own = any(choice.log_lik for choice in choices.values())
        self.unexpanded, self._joint = with_conditionals(written) if derives and not has_own else (written, [])
        tree = with_named_summaries(with_fixed_grains(self.unexpanded))
        self.tree = replace(tree, model=expanded_model(tree))
        self._data = declared(tree.data)
        self.flow, self.origins = Flow(self.tree), Origins(self.tree)
        named = {text: choice.exclude for text, choice in choices.items()}
        classifier = Classifier(self.tree, self.flow, self.origins, named)
        self.all_sites = classifier.sites
        """These are all the statements that add to the target, whether or not anything is derived from them."""
        self._opaque = _first_opaque(self.tree.model)
        self.derives = derives and self._opaque is None
        self.sites = self.all_sites if self.derives else []
        self.soundness = Soundness(self.sites, self.tree, classifier.observed)
        self.simulation = ForwardSimulation(self.tree, self.flow, self.origins, self.soundness)
        self.outcome_names = self._outcome_names(classifier.observed, choices)
        tails = (site for site in self.soundness.terms if site.can_draw and self.soundness.censoring(site))
        censored = {text for site in tails for text in (site.outcome, self.soundness.uncensored_outcome(site)) if text}
        self.own = OwnQuantities(self.tree, self.all_sites, self.outcome_names, choices, censored)
        self.group_level = priors.group_level(self.tree, self.all_sites, self.flow)
        self._opaque_transform = _first_opaque(tree.transformed_parameters)

    def _outcome_names(self, observed: set[str], choices: Mapping[str, OutcomeSettings]) -> list[str]:
        stated = [site.outcome for site in self.all_sites if site.outcome]
        known = [*self._data, *declared(self.tree.transformed_data), *stated]
        known += [local.name for local in find(Declare, *self.tree.model)]
        for text in choices:
            if text not in known and not any(site.role == "given" for site in self.all_sites):
                offered = list(dict.fromkeys([*stated, *self._data]))
                raise unknown_name(text, offered, "outcomes", "outcome or data variable")
        is_doubtful = not self.derives or any(site.role in ("lump", "unknown") for site in self.sites)
        by_hand = outcomes_by_hand(self.tree) if is_doubtful else set()
        more = [text for text in self._data if text in observed | by_hand]
        names = [text for text in dict.fromkeys([*stated, *more]) if not (text in choices and choices[text].exclude)]
        if not names and "log_lik" in quantities_of(self.tree):
            return ["y" if "y" in self._data else "data"]
        return names

    @property
    def group_priors(self) -> list[Site]:
        """Returns the priors of group-level parameters. A bare statement goes with the parameters that it reads."""
        parameters = declared(self.tree.parameters)
        about = {site: priors.subjects(site, parameters) or variables(site.reads) for site in self.sites}
        return [site for site in self.sites if about[site].intersection(self.group_level)]

    @property
    def read_by_group_priors(self) -> list[str]:
        priors = (site for site in self.group_priors if site.role == "prior")
        used = variables([read for site in priors for read in site.reads], "value", "index") - set(self.outcome_names)
        return [name for name, variable in self._data.items() if variable.shape.axes and name in used]

    @property
    def indices(self) -> dict[str, str]:
        """An index is known by its bounds, or else by the estimates that it picks from."""
        tree, found = self.tree, {}
        estimated = declared(tree.parameters) | declared(tree.transformed_parameters)
        whole = {
            name: each.shape for name, each in self._data.items() if each.shape.element == "int" and each.shape.axes
        }
        copies = {name: name for name in whole}
        for step in writes_in(*tree.transformed_data, *tree.transformed_parameters, *tree.model):
            if step.value and (source := indexed(step.value)[0]).op == "name" and source.text in copies:
                copies |= dict.fromkeys(assigned(step), copies[source.text])
        for base, indices in map(indexed, find(Expr, *tree.transformed_parameters, *tree.model)):
            for size, index in zip(
                estimated[base.text].shape.axes if base.text in estimated else (), indices, strict=False
            ):
                if (picker := indexed(index)[0]).op == "name" and picker.text in copies:
                    found[copies[picker.text]] = show(size)
        for name, shape in whole.items():
            lower, upper = shape.bound("lower"), shape.bound("upper")
            if lower and lower.text == "1" and upper and upper.text in self._data:
                found.setdefault(name, upper.text)
        return {name: size for name, size in found.items() if name not in self.outcome_names}

    @property
    def no_prior(self) -> str | None:
        if not self.derives or self._opaque_transform or any(site.role == "unknown" for site in self.sites):
            return "a statement of the program cannot be told to be prior or likelihood"
        return None

    @cached_property
    def factors(self) -> list[Factor]:
        return [
            Factor(
                outcome=site.outcome or "",
                distribution=site.family.name if site.family else None,
                support=self._support(site),
                has_log_lik=self.soundness.has_log_lik(site.outcome),
                has_replicate=site.can_draw or site.probe is not None,
                probe=site.probe,
                has_expected=self._has_mean(site),
                censored=any(found.text.endswith(("_lcdf", "_lccdf")) for found in calls_in(_added(site))),
                censoring=self.soundness.censoring(site) if site.can_draw else None,
                is_of_copy=bool(site.origin and site.origin.copies & set(declared(self.tree.transformed_data))),
                has_trials=bool(site.family and site.family.trials is not None and not site.probe),
                known_normalised=densities.is_normalised(site, self.soundness, self.tree.functions),
                is_mixture=densities.mixed_densities(site, self.origins, self.tree.functions) is not None,
                weighted=site.weight is not None,
                has_edge=densities.has_edge(site, self.tree.functions),
                chosen_by=[text for text in self.outcome_names if text in self._selecting_variables(site)],
            )
            for site in self.soundness.terms
        ]

    def _has_mean(self, site: Site) -> bool:
        if site.probe is None:
            return Term(site, 0).mean() is not None
        probe = self.soundness.probes[site.probe - 1]
        return all(component(each, probe).mean() for each in probe.components)

    def _selecting_variables(self, site: Site) -> set[str]:
        return variables(site.context.control | site.context.reads(site.left), "control", "index")

    def _support(self, site: Site) -> Support:
        if site.family is None or site.probe:
            return self._declared_support(site.outcome)
        # Shifted codes, as in `y - 1 ~ bernoulli(p)`, are no longer the distribution's own.
        is_shifted = site.origin is not None and bool(site.origin.steps)
        return "count" if is_shifted and site.family.support in _CODED else site.family.support

    def _declared_support(self, outcome: str | None) -> Support:
        shape = self._data[outcome].shape if outcome in self._data else None
        if shape is None or shape.element != "int":
            return "continuous"
        ends = [end and end.text for end in (shape.bound("lower"), shape.bound("upper"))]
        is_code = declared_categories(self._data[outcome or ""], self.tree.model)
        return "binary" if ends == ["0", "1"] else "categorical" if is_code else "count"

    def outcomes(self) -> list[Outcome]:
        return [
            self._outcome(text).made_of([f for f in self.factors if f.outcome == text]) for text in self.outcome_names
        ]

    def _outcome(self, text: str) -> Outcome:
        sites = [site for site in self.all_sites if site.outcome == text] or [
            site for site in self.all_sites if text in variables(site.reads, "stated")
        ]
        reads = [read for site in sites for read in site.argument_reads | site.context.control]
        inputs = variables(reads, "value", "index", "control") if any(site.density for site in sites) else set()
        if any(site.probe for site in sites):
            inputs = variables(reads, "value", "index", "control") - {text}
        inputs |= {text for site in sites if site.is_a_step and site.outcome}
        used = variables(reads, "value", "index")
        containers = [name for name, variable in self._data.items() if variable.shape.axes]
        real_scalars = {name for name, variable in self._data.items() if variable.shape.type == REAL}
        return Outcome(
            name=text,
            variable=text if text in self._data else None,
            distributions=[],
            support=self._declared_support(text),
            has_log_lik=False,
            has_replicate=False,
            has_expected=False,
            own_log_lik=self.own.log_liks.get(text),
            own_replicate=self.own.replicates.get(text),
            own_expected=self.own.expected.get(text),
            predictors=[name for name in containers if name in used and name not in self.outcome_names],
            conditions_on=[name for name in self.outcome_names if name in inputs and name in self._data],
            has_conditionals=text in self._joint and self.derives and self.soundness.has_log_lik(text),
            censored_part_of=next(filter(None, map(self.soundness.uncensored_outcome, sites)), None),
            may_be_searched=self.soundness.may_be_searched(text),
            indicators=self._indicators(sites),
            per_observation=self._per_observation(text, sites, variables(reads)),
            in_priors=text in self._read_by_priors(),
            plugged_in=sorted(variables(reads, "summary") & {text} | variables(reads) & real_scalars),
            restated=any(text in self._summarised_by(site) for site in self.soundness.terms if site.outcome != text),
            written_limits=densities.written_limits(self.tree),
            limits=densities.limits(self.tree, self.flow),
        )

    def _indicators(self, sites: list[Site]) -> list[str]:
        tails = [site for site in sites if site.can_draw and self.soundness.censoring(site)]
        if (
            len(sites) != len(tails) + 1
            or not tails
            or len({site.density and site.density.args[1:] for site in sites}) > 1
        ):
            return []
        others = (read for site in self.all_sites for read in site.reads if site not in sites or read.way != "control")
        tests = (read for site in tails for read in site.context.reads(*site.context.conditions[-1:]))
        only = variables(tests) - variables(others) | names_in(
            *(indexed(site.until)[0] for site in tails if site.until)
        )
        return [name for name, each in self._data.items() if name in only and each.shape.axes]

    def _summarised_by(self, site: Site) -> set[str]:
        reads = [read for read in site.context.reads(site.left) if read.variable in self._data]
        return set() if variables(reads, "value") else variables(reads, "summary")

    def _read_by_priors(self) -> set[str]:
        scaled = [read for text in declared(self.tree.transformed_parameters) for read in self.flow.holds[text]]
        stated = [read for site in self.sites if site.role == "prior" for read in site.reads]
        return variables(scaled, "summary") | variables(stated)

    @property
    def varied_outcomes(self) -> list[str]:
        """Returns the outcomes whose terms may have to be evaluated at values other than those observed."""
        known = {factor.outcome for factor in self.factors if factor.has_log_lik}
        known -= {factor.outcome for factor in self.factors if not factor.known_normalised}
        return [text for text in self.outcome_names if text not in known or text in self._read_by_priors()]

    @cached_property
    def gathered(self) -> list[str]:
        chosen = {factor.outcome for factor in self.factors if factor.outcome in factor.chosen_by}
        stated = {site.outcome for site in self.soundness.terms}
        return [text for text in self.outcome_names if text in stated & {*chosen, *self.varied_outcomes}]

    def _per_observation(self, text: str, sites: list[Site], used: set[str]) -> list[str]:
        fixed = self._data | declared(self.tree.transformed_data)
        axes = fixed[text].shape.axes if text in fixed else ()
        if any(site.family and site.family.support == "multivariate" for site in sites):
            axes = axes[:-1]
        return [
            name
            for name, variable in declared(self.tree.parameters).items()
            if name in used and names_in(*axes) and all(variable.shape.axes.count(a) >= axes.count(a) for a in axes)
        ]

    def obstacles(self) -> list[Obstacle]:
        if not self.derives:
            reason = "it reads the target, or calls an `_lp` function that returns early or within an expression"
            reason = reason if self._opaque else "Stan does not accept the statements that were made from it"
            return [obstacle(self._opaque, f"Nothing could be derived from the model block: {reason}.", _BY_HAND)]
        found: dict[tuple[str | None, str], Obstacle] = {}
        lone = self.outcome_names[0] if len(self.outcome_names) == 1 and not self.soundness.terms else None
        for loss in self.soundness.losses:
            outcome = loss.outcome or lone
            lacks = (outcome not in self.own.replicates, outcome not in self.own.log_liks)
            if explained := obstacle_for(replace(loss, outcome=outcome), *lacks, is_lone=len(self.outcome_names) < 2):
                explained.may_be_searched = bool(outcome) and self.soundness.may_be_searched(outcome)
                if explained.may_be_searched:
                    explained.problem = f"No `_rng` draws `{outcome}`, since {loss.reason}. {_SEARCHED}"
                found.setdefault((outcome, loss.what), explained)
        unknown_roles = [site.statement for site in self.sites if site.role == "unknown"]
        doubtful = next(iter(unknown_roles), self._opaque_transform)
        problem = "The prior cannot be told from the likelihood here, so the checks that need it alone are left out."
        advice = "Write the statement with only data, or only parameters, left of `~`, in the model block."
        if read := self._containers_in(doubtful):
            advice += f" If it is the likelihood of, say, `{read[-1]}`, add `outcomes: {{{read[-1]}: {{}}}}`."
        return [*found.values(), *([obstacle(doubtful, problem, advice)] if doubtful else [])]

    def _containers_in(self, statement: Statement | None) -> list[str]:
        read = {text for site in self.sites if site.statement is statement for text in variables(site.reads)}
        return [text for text, each in self._data.items() if text in read and each.shape.axes]


def _added(site: Site) -> Expr:
    """Returns what a statement adds, without what it subtracts, such as the mass that a truncation leaves."""
    return call("sum", *(part for sign, part in summands(site.value) if sign > 0))


def _first_opaque(block: tuple[Statement, ...]) -> Statement | None:
    """Returns the first statement that reads the target, or adds to it where we cannot see."""
    for statement in find(Statement, *block):
        if isinstance(statement, Assign | Declare | Command | Tilde | Increment):
            calls = calls_in(statement)
            is_print = isinstance(statement, Command) and statement.name == "print"
            is_call = isinstance(statement, Command) and adds_to_target(statement)
            if is_call or adds_to_target(*calls) or (not is_print and any(found.text == "target" for found in calls)):
                return statement
    return None
