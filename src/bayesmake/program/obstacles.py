"""Decides what it would be unsound to derive, and says why."""

from dataclasses import dataclass

from bayesmake.program.description import Censoring
from bayesmake.program.distributions import is_density, parts_of, without_glm
from bayesmake.program.flow import Read, Reads, variables
from bayesmake.program.notes import Obstacle
from bayesmake.program.origins import LOG
from bayesmake.program.printing import show_statement
from bayesmake.program.probes import Probe, probes_of
from bayesmake.program.sites import Site, same_distribution, share_a_loop
from bayesmake.program.tree import Expr, Statement, Tree, calls_in, declared, find, names_in

BOTH, REPLICATES = "replicates and pointwise log-likelihood", "replicates"


@dataclass
class Loss:
    """A loss is what one statement keeps from being derived for one outcome."""

    outcome: str | None
    what: str
    statement: Statement
    reason: str


class Soundness:
    def __init__(self, sites: list[Site], tree: Tree, observed: set[str]) -> None:
        self.sites, self.data, self.observed = sites, declared(tree.data), observed
        self._parameters = set(declared(tree.parameters))
        self.losses: list[Loss] = []
        self.terms = [site for site in self.sites if site.role == "terms"]
        for site in self.terms:
            if reason := self._why_no_draw(site):
                self.losses.append(Loss(site.outcome, REPLICATES, site.statement, reason))
        for site in self.sites:
            if site.role in ("lump", "unknown"):
                reason = _why_no_terms(site)
                spoilt: list[str | None] = [*self._spoilt_by(site)]
                self.losses += [Loss(outcome, BOTH, site.statement, reason) for outcome in spoilt or [None]]
                if site.role == "lump" and not spoilt:
                    # It may be about censored or missing cases of any of them.
                    outcomes = dict.fromkeys(other.outcome for other in self.terms)
                    self.losses += [Loss(outcome, REPLICATES, site.statement, reason) for outcome in outcomes]
            for outcome in self._censored_by(site):
                reason = "it censors or truncates the same distribution, which a plain draw would ignore"
                self.losses.append(Loss(outcome, REPLICATES, site.statement, reason))
        for site in self.terms:
            # A statement that cannot draw spoils the others only if it runs, which the data decide.
            lost = [loss for loss in self.losses if loss.outcome == site.outcome]
            others = [other.statement for other in self.others_of_outcome(site)]
            site.can_draw = all(any(loss.statement is other for other in others) for loss in lost)
        self.probes: list[Probe] = []
        for outcome in dict.fromkeys(loss.outcome for loss in self.losses):
            own = [site for site in self.terms if site.outcome == outcome]
            if own and self._has_only_own_losses(outcome) and (found := probes_of(tree, own, len(self.probes) + 1)):
                self.probes += found
                self.losses = [loss for loss in self.losses if loss.outcome != outcome]
        for probe in self.probes:
            for site in probe.sites:
                site.can_draw, site.probe = False, probe.number

    def others_of_outcome(self, site: Site) -> list[Site]:
        return [other for other in self.terms if other is not site and other.outcome == site.outcome]

    def has_log_lik(self, outcome: str | None) -> bool:
        return not any(loss.outcome == outcome and loss.what == BOTH for loss in self.losses)

    def may_be_searched(self, outcome: str | None) -> bool:
        own = [site for site in self.terms if site.outcome == outcome]
        is_plain = all(site.origin and not (site.weight or site.is_a_step) for site in own)
        has_a_density = any(site.density is None or is_density(site.density) for site in own)
        return has_a_density and is_plain and self._has_only_own_losses(outcome)

    def _has_only_own_losses(self, outcome: str | None) -> bool:
        own = [id(site.statement) for site in self.terms if site.outcome == outcome]
        return all(id(loss.statement) in own for loss in self.losses if loss.outcome == outcome)

    def _why_no_draw(self, site: Site) -> str | None:
        if site.density is None or site.family is None:
            return "it adds to the likelihood without naming one distribution to draw from"
        if not is_density(site.density) and not self.censoring(site):
            return "it is about censored values"
        if not site.family.draw:
            return f"there is no `{site.family.name}_rng` that takes the same arguments"
        if self.depends_on_itself(site):
            return "the distribution depends on the very observation that it describes"
        if self.is_chosen_by_itself(site):
            return "which distribution applies depends on the observation itself"
        return None

    def censoring(self, site: Site) -> Censoring | None:
        """Tells where the value lies, if it adds the chance of that under the distribution of uncensored ones."""
        if not (site.density and self._uncensored(site)):
            return None
        return "interval" if site.until else "right" if site.density.text.endswith("_lccdf") else "left"

    def uncensored_outcome(self, site: Site) -> str | None:
        """Returns the outcome that holds the uncensored values, if that is another than the statement's own."""
        return next((other.outcome for other in self._uncensored(site) if other.outcome != site.outcome), None)

    def _uncensored(self, tail: Site) -> list[Site]:
        if not (tail.density and not is_density(tail.density) and tail.origin and tail.role == "terms"):
            return []
        if tail.origin.steps not in ((), (LOG,)) or self.data[tail.origin.variable].shape.element == "int":
            return []
        densities = [site for site in self.terms if site.density and is_density(site.density)]
        if own := [site for site in densities if site.outcome == tail.outcome]:
            is_same = all(same_distribution(tail, site) for site in own)
        else:
            # Times in an array of their own have predictors of their own too.
            own = [
                site
                for site in densities
                if site.family == tail.family and self._parameters_of(site) == self._parameters_of(tail)
            ]
            is_same = len({site.outcome for site in own}) == 1
        is_plain = all(site.origin and site.origin.steps == tail.origin.steps and not any(site.limits) for site in own)
        return own if is_same and is_plain else []

    def _parameters_of(self, site: Site) -> set[str]:
        return variables(site.argument_reads) & self._parameters

    def depends_on_itself(self, site: Site) -> bool:
        assert site.density and site.family
        arguments = [arg for place, arg in enumerate(without_glm(site.density).args[1:]) if place != site.family.trials]
        return self.reads_itself(site, *arguments, *site.limits)

    def is_chosen_by_itself(self, site: Site) -> bool:
        """A test of the observation that all its statements share, such as for a missing code, chooses nothing."""
        others = self.others_of_outcome(site)
        if not others or not self._reads_own(site, site.context.control):
            return False
        tests = [test for test in site.context.conditions if self._reads_own(site, site.context.reads(test))]
        return not tests or not all(test in other.context.conditions for test in tests for other in others)

    def reads_itself(self, site: Site, *arguments: Expr | None) -> bool:
        is_repeated = site.left is not None and site.left.op != "name" and site.left in _parts_read(arguments)
        return is_repeated or self._reads_own(site, site.context.reads(*arguments) - site.context.control)

    def _reads_own(self, site: Site, reads: Reads) -> bool:
        def observation(read: Read) -> tuple[str, tuple[Expr, ...], int] | None:
            rank = self.data[read.variable].shape.type.rank
            return (read.variable, read.at, read.aligned) if rank in (len(read.at), read.aligned) else None

        variable = site.origin.variable if site.origin else None
        own = {observation(read) for read in site.context.reads(site.left) if read.variable == variable} - {None}
        return any(observation(read) in own for read in reads if read.variable == variable and read.way != "summary")

    def _spoilt_by(self, site: Site) -> list[str]:
        """Returns the outcomes whose likelihood this statement may be a part of."""
        stated = variables(site.reads, "stated") & self.observed
        read = variables(site.reads, "value", "stated", "control", "index")
        spoilt = set(stated or read & self.observed)
        for other in self.terms:
            is_near = not stated and share_a_loop(site, other) and (site.role == "lump" or site.density is None)
            if is_near or (not stated and same_distribution(site, other)) or self._shares_data(site, other):
                spoilt.add(other.outcome or "")
        return sorted(spoilt)

    def _shares_data(self, site: Site, other: Site) -> bool:
        """Tells whether a doubtful bare statement uses an outcome's size or predictors, as its normaliser would."""
        if site.role != "unknown" or site.density is not None or other.origin is None:
            return False
        predictors = {text for text in variables(other.reads, "value") & set(self.data) if self.data[text].shape.axes}
        sizes = names_in(*self.data[other.origin.variable].shape.axes)
        return bool(variables(site.reads, "value") & (predictors | sizes))

    def _censored_by(self, site: Site) -> set[str | None]:
        if site.role not in ("terms", "lump") or self.uncensored_outcome(site):
            return set()
        censored = {found.distribution for found in calls_in(site.value) if parts_of(found) and not is_density(found)}
        outcomes = {other.outcome for other in self.terms if other.family and other.family.name in censored}
        return outcomes - {site.outcome}


def _parts_read(arguments: tuple[Expr | None, ...]) -> list[Expr]:
    """Returns the parts of the arguments, except those that are only measured or indexed further."""
    parts = find(Expr, *arguments)
    skipped = [part.args[0] for part in parts if part.op == "index" or part.calls("size", "rows", "num_elements")]
    return [part for part in parts if not any(part is other for other in skipped)]


def _why_no_terms(site: Site) -> str:
    if site.role == "lump":
        return "it adds to the likelihood without a separate term for each observation"
    if site.density is not None:
        return "its left side mixes data and parameters, or stands in for censored data"
    return "it cannot be told whether it belongs to the prior or to the likelihood"


def obstacle(statement: Statement | None, problem: str, advice: str) -> Obstacle:
    text = show_statement(statement).replace("$", "") if statement else ""
    return Obstacle(place=statement.place if statement else None, statement=text, problem=problem, advice=advice)


def obstacle_for(loss: Loss, lacks_replicate: bool, lacks_log_lik: bool, is_lone: bool) -> Obstacle | None:
    """Explains a loss to the user. Returns None if the user's own quantities make up for it."""
    outcome = loss.outcome or "y"
    wanted = {
        REPLICATES: lacks_replicate
        and f"`{outcome}_rep`, a draw shaped like {f'`{outcome}`' if loss.outcome else 'the outcome'}",
        "pointwise log-likelihood": lacks_log_lik
        and loss.what == BOTH
        and f"`{'log_lik' if is_lone else f'log_lik_{outcome}'}`, with a term for each observation or group",
    }
    missing = {what: advice for what, advice in wanted.items() if advice}
    if not missing:
        return None
    subject = f"`{loss.outcome}`" if loss.outcome else "the data in this statement"
    return obstacle(
        loss.statement,
        f"No {' or '.join(missing)} could be derived for {subject}: {loss.reason}.",
        f"In `generated quantities`, add {', and '.join(missing.values())}.",
    )
