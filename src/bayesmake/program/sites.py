"""Tells likelihood from prior, for each statement that adds to the target."""

from dataclasses import dataclass
from typing import Literal

from bayesmake.program.distributions import Distribution, family_of, is_density, parts_of, without_glm
from bayesmake.program.flow import Context, Flow, Read, Reads, shared_start, variables
from bayesmake.program.hidden_markov import STEP
from bayesmake.program.origins import Origin, Origins, element_at, flat, label
from bayesmake.program.sums import interval_mass, weighted
from bayesmake.program.tree import (
    INT,
    Expr,
    Increment,
    Statement,
    Tilde,
    Tree,
    assigned,
    calls_in,
    declared,
    find,
    indexed,
    introduced_in,
    name,
    names_in,
    sizes_of,
    writes_in,
)

Role = Literal["prior", "terms", "lump", "given", "unknown", "constant"]
"""`terms` is likelihood with a term for each observation, and `lump` is likelihood that cannot be divided so.
`given` is the likelihood of a variable that the config excludes, which every mode keeps."""

_SQUARING = ("dot_self", "square", "quad_form", "squared_distance", "^")


@dataclass(eq=False)
class Site:
    """A site is a statement that adds to the target. It is bare if it adds anything but one density."""

    statement: Tilde | Increment
    context: Context
    role: Role = "unknown"
    density: Expr | None = None
    """This is the one call that the statement adds, unless it is bare."""
    weight: Expr | None = None
    family: Distribution | None = None
    """This is the family of the density, once any `_glm` is written out."""
    left: Expr | None = None
    """These are the observations or parameters that the statement is about."""
    origin: Origin | None = None
    outcome: str | None = None
    can_draw: bool = False
    probe: int | None = None
    """If it cannot draw by itself, the probe with this number draws for all the statements about its observation."""
    rescaled: tuple[Expr, Origin] | None = None
    """If a bare term's densities are of a transformed observation, this has that value and its transform."""
    until: Expr | None = None
    """If it adds the mass of an interval, this is the upper end, and `density` is the `_lcdf` of the lower."""

    @property
    def value(self) -> Expr:
        return self.statement.density if isinstance(self.statement, Tilde) else self.statement.value

    @property
    def limits(self) -> tuple[Expr | None, Expr | None]:
        return (self.statement.lower, self.statement.upper) if isinstance(self.statement, Tilde) else (None, None)

    @property
    def is_a_step(self) -> bool:
        """Tells whether it is the term of one step of a hidden Markov model."""
        return bool(self.context.loops) and self.context.loops[-1].name == STEP

    @property
    def reads(self) -> Reads:
        return self.context.reads(self.value, *self.limits) | self.context.control

    @property
    def argument_reads(self) -> Reads:
        return self.context.reads(*self.density.args[1:], *self.limits) if self.density else self.reads


class Classifier:
    def __init__(self, tree: Tree, flow: Flow, origins: Origins, named: dict[str, bool]) -> None:
        """`named` has the outcomes that the config names, and whether it excludes each."""
        self._tree, self._origins, self._is_excluded = tree, origins, named
        self._data = declared(tree.data)
        self._fixed = self._data | declared(tree.transformed_data)
        self._parameters = set(declared(tree.parameters))
        self._parameter_sizes = sizes_of(tree.parameters)
        self._flow = flow
        statements = [node for node in find(Statement, *tree.model) if isinstance(node, Tilde | Increment)]
        self.sites = [Site(statement, flow.at(statement)) for statement in statements]
        undecided = [site for site in self.sites if not self._classify_density(site)]
        self.observed = self._observed(undecided)
        for site in undecided:
            self._classify_bare(site)
        self._classify_together(undecided)

    def _classify_density(self, site: Site) -> bool:
        """Decides a statement that is one density, from what its left side holds."""
        weight, density = weighted(site.value) or (None, None)
        if (interval := interval_mass(site.value)) and self._are_two_data(interval[1].args[0], interval[2]):
            weight, density, site.until = interval
        if density is None or variables(site.context.reads(weight)) & self._parameters:
            return False
        left = density.args[0]
        held = variables(site.context.reads(left), "value", "stated", "summary")
        is_censored = not is_density(density)
        if not held or (is_censored and ((left.op == "name" and left.is_scalar) or held & self._parameters)):
            return False
        site.density, site.weight, site.left = density, weight, left
        site.family = family_of(without_glm(density), self._tree.functions)
        if held & self._parameters:
            site.role = "unknown" if self._mixes_in_data(left, site.context) else "prior"
            return True
        site.origin = self._origins.of(left)
        site.outcome = site.origin.variable if site.origin else label(left)
        plain = without_glm(density)
        is_repeated = not site.family.varies(0, left) and any(map(site.family.varies, range(9), plain.args))
        if is_repeated or (plain is not density and "$i" in names_in(plain) and left.is_scalar):
            site.density = site.family = None
        site.can_draw = bool(site.family and site.family.draw) and not is_censored
        site.role = "terms" if flat(left) or (site.family and site.family.varies(0, left)) else "lump"
        if self._is_excluded.get(site.outcome):
            site.role, site.outcome = "given", None
        return True

    def _are_two_data(self, *ends: Expr) -> bool:
        """The ends of a censoring interval are recorded. Those of a rounded value are computed from one variable."""
        bases = {indexed(end)[0].text for end in ends if end.op == "index" and end.is_scalar}
        return len(bases.intersection(self._data)) == 2

    def _mixes_in_data(self, left: Expr, context: Context) -> bool:
        """Tells whether a left side with parameters is made of data too, like a residual, and not just scaled by it."""
        reads = [read for read in context.reads(left) if read.way == "value" and read.direct]
        containers = [self._fixed[read.variable] for read in reads if read.variable in self._fixed]
        if any(not names_in(*variable.shape.axes) <= self._parameter_sizes for variable in containers):
            return True
        definitions = [step for step in writes_in(*self._tree.model) if set(assigned(step)) & names_in(left)]
        for value, where in [(left, context), *((step.value, self._flow.at(step)) for step in definitions)]:
            for difference in find(Expr, value):
                if difference.op == "binary" and difference.text == "-":
                    for held in (variables(where.reads(side), "value") for side in difference.args):
                        if held & set(self._data) and not held & self._parameters:
                            return True
        return False

    def _observed(self, undecided: list[Site]) -> set[str]:
        stated = {site.origin.variable for site in self.sites if site.origin and site.outcome}
        containers = {text for text, variable in self._data.items() if variable.shape.type.rank}
        inside = variables((read for site in undecided for read in site.reads), "stated") & containers
        candidates = stated | inside | (set(self._is_excluded) & set(self._data))
        return {variable for variable in candidates or self._implied(undecided) if not self._is_excluded.get(variable)}

    def _implied(self, undecided: list[Site]) -> set[str]:
        """Where no data are given a distribution by name, the likelihood may plainly be that of one container."""
        if any(site.outcome for site in self.sites):
            return set()
        used = {text for site in undecided for text in self._data_used(site) if text in self._data}
        ranks = {text: self._data[text].shape.type.rank for text in used if self._data[text].shape.axes}
        # In `log(p[k, w[n]])`, the last index picks the chance of an observed code.
        logs = (
            each.args[0] for each in calls_in(*self._tree.model) if each.calls("log") and each.args[0].op == "index"
        )
        codes = {indexed(indexed(each)[1][-1])[0].text for each in logs} & set(ranks)
        return next((each for each in (set(ranks), {"y"} & set(ranks), codes) if len(each) == 1), set())

    def _classify_bare(self, site: Site) -> None:
        reads = frozenset(read for read in site.reads if read.way != "summary")
        stated = variables(reads, "stated")
        lefts = [found.args[0] for found in calls_in(site.value) if is_density(found) and found.text.endswith("mf")]
        has_fixed_left = any(not variables(site.context.reads(left), "value") for left in lefts)
        if stated & self._parameters:
            site.role = "unknown" if stated & self.observed else "prior"
        elif any(self._is_excluded.get(variable) for variable in stated) and not stated & self.observed:
            site.role = "given"
        elif variables(reads) & self.observed or has_fixed_left:
            site.role = "lump"
            self._attribute(site, reads)
        elif not self._data_used(site):
            site.role = "prior"

    def _data_used(self, site: Site) -> set[str]:
        """Returns the data that a bare statement computes with, which may or may not be observations."""
        # Data that only index are observations in `log(p[y[n]])`, but a map of neighbours in a sum of squares.
        is_quadratic = any(part.text in _SQUARING for part in find(Expr, site.value))

        def counts(read: Read) -> bool:
            if not self._fixed[read.variable].shape.axes:
                return read.way in ("value", "summary") and read.variable in self._data.keys() - self._parameter_sizes
            return read.way != "index" or not is_quadratic

        return variables(read for read in site.reads if read.variable in self._fixed and counts(read))

    def _attribute(self, site: Site, reads: Reads) -> None:
        """Gives a bare term to the one observation, or row of observations, that it is about."""
        of_outcomes = [read for read in reads if read.variable in self.observed]
        about = [read for read in of_outcomes if read.way == "stated"]
        about = about or [read for read in of_outcomes if read.way == "control" and read.at] or of_outcomes
        if len(variables(about)) != 1 or not site.value.is_scalar:
            return
        variable, at = self._data[about[0].variable], shared_start([read.at for read in about])
        # A step of a learning model is about its own trial, though it reads the whole history too.
        trials = {read.at for read in about if len(read.at) == variable.shape.type.rank > 1}
        counter = site.context.loops[-1].name if site.context.loops else None
        if len(trials) == 1 and at and counter in names_in(*(trial := trials.pop())[len(at) :]):
            at = trial
        if site.is_a_step:
            steps = site.context.loops[-1].over.args[-1]
            at = (name(STEP, INT),) if variable.shape.axes[:1] == (steps,) else ()
        left = element_at(variable, at)
        if (at or left.is_scalar) and flat(left):
            site.role, site.left, site.outcome, site.origin = "terms", left, variable.name, self._origins.of(left)

    def _classify_together(self, bare: list[Site]) -> None:
        """Decides what can be decided only in the light of the other statements."""
        varying = [site for site in bare if variables(site.reads) & self._parameters]
        for site in varying:
            alike = [other for other in self.sites if other.density and same_distribution(site, other)]
            if alike and site.role in ("prior", "unknown"):
                site.role = "prior" if all(other.role == "prior" for other in alike) else "lump"
            elif site.role == "prior" and not variables(site.reads, "stated") & self._parameters:
                beside = [other for other in self.sites if other.role == "terms" and share_a_loop(site, other)]
                site.role = "unknown" if beside else "prior"
        in_pieces = {site.outcome for site in varying}
        for site in bare:
            if site not in varying and not (site.outcome and site.outcome in in_pieces):
                site.role, site.outcome, site.origin = "constant", None, None
        for site in bare:
            beside = [other for other in self.sites if other is site or share_a_loop(site, other)]
            has_own_jacobian = any(site.outcome in variables(other.reads, "value") for other in beside)
            if site.outcome and not has_own_jacobian:
                site.rescaled = self._rescaled(site)
        # Data that a program models nowhere else must be what its one doubtful statement is about.
        doubtful = [site for site in self.sites if site.role == "unknown"]
        is_alone = len(doubtful) == 1 and not any(site.role in ("terms", "lump") for site in self.sites)
        if is_alone and doubtful[0] in bare and not variables(doubtful[0].reads, "stated") & self._parameters:
            doubtful[0].role = "lump"
        for site in self.sites:
            if site.role == "prior" and self._imputes_censored(site):
                site.role = "unknown"

    def _rescaled(self, site: Site) -> tuple[Expr, Origin] | None:
        """A mixture for `log(y[n])` is a density of `y[n]` only with a Jacobian, which the program may leave out."""
        scope = site.context.loops[-1].body if site.context.loops else (site.statement,)
        traced = {found.args[0]: self._origins.of(found.args[0]) for found in calls_in(*scope) if is_density(found)}
        lefts = [(left, origin) for left, origin in traced.items() if origin and origin.variable == site.outcome]
        if len(lefts) != 1 or not (site.left and site.left.is_scalar and lefts[0][0].is_scalar):
            return None
        out_of_sight = set(introduced_in(*scope)) - set(declared(scope))
        is_visible = not names_in(lefts[0][0]) & out_of_sight
        return lefts[0] if is_visible and lefts[0][1].steps else None

    def _imputes_censored(self, site: Site) -> bool:
        """Tells whether bounded parameters stand in for observations, so that their bound is data too."""
        shapes = [declared(self._tree.parameters).get(text) for text in names_in(site.left)]
        is_bounded = any(variable and names_in(*variable.shape.bounds) for variable in shapes)
        return is_bounded and any(other.role == "terms" and same_distribution(site, other) for other in self.sites)


def same_distribution(site: Site, other: Site) -> bool:
    """Tells whether a statement has a density or distribution function with the same arguments as the other's."""
    if other.density is None or site is other:
        return False
    distribution, arguments = other.density.distribution, names_in(*other.density.args[1:])
    alike = [found for found in calls_in(site.value) if parts_of(found) and found.distribution == distribution]
    return bool(arguments) and any(names_in(*found.args[1:]) == arguments for found in alike)


def share_a_loop(site: Site, other: Site) -> bool:
    """Tells whether two statements have the same innermost loop."""
    return bool(site.context.loops and other.context.loops) and site.context.loops[-1] is other.context.loops[-1]
