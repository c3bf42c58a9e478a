"""Lists the works that the methods paragraph may cite."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reference:
    authors: str
    """Each is written `Surname, I.`, with semicolons between."""
    year: int
    title: str
    journal: str
    volume: str
    pages: str

    @property
    def _people(self) -> list[str]:
        return self.authors.split("; ")

    @property
    def citation(self) -> str:
        names = [person.partition(",")[0] for person in self._people]
        return f"{' & '.join(names) if len(names) <= 2 else f'{names[0]} et al.'}, {self.year}"

    @property
    def text(self) -> str:
        *others, last = self._people
        people = f"{', '.join(others)}, & {last}" if others else last
        return f"{people} ({self.year}). {self.title}. {self.journal}, {self.volume}, {self.pages}."

    @property
    def bibtex(self) -> str:
        fields = {
            "author": " and ".join(self._people),
            "title": f"{{{self.title}}}",
            "journal": self.journal,
            "year": self.year,
            "volume": self.volume,
            "pages": self.pages.replace("–", "--"),
        }
        key = f"{self.authors.partition(',')[0].encode('ascii', 'ignore').decode().lower()}{self.year}"
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        return f"@article{{{key},\n{lines}}}\n"


STAN = Reference(
    "Carpenter, B.; Gelman, A.; Hoffman, M. D.; Lee, D.; Goodrich, B.; Betancourt, M.; Brubaker, M.; Guo, J.; Li, P.; "
    "Riddell, A.",
    *(2017, "Stan: A probabilistic programming language", "Journal of Statistical Software", "76", "1–32"),
)
NUTS = Reference(
    *("Hoffman, M. D.; Gelman, A.", 2014),
    "The No-U-Turn sampler: Adaptively setting path lengths in Hamiltonian Monte Carlo",
    *("Journal of Machine Learning Research", "15", "1593–1623"),
)
R_HAT = Reference(
    *("Vehtari, A.; Gelman, A.; Simpson, D.; Carpenter, B.; Bürkner, P.-C.", 2021),
    "Rank-normalization, folding, and localization: An improved R-hat for assessing convergence of MCMC",
    *("Bayesian Analysis", "16", "667–718"),
)
PREDICTIVE_CHECKS = Reference(
    *("Gabry, J.; Simpson, D.; Vehtari, A.; Betancourt, M.; Gelman, A.", 2019, "Visualization in Bayesian workflow"),
    *("Journal of the Royal Statistical Society, Series A", "182", "389–402"),
)
LOO = Reference(
    *("Vehtari, A.; Gelman, A.; Gabry, J.", 2017),
    "Practical Bayesian model evaluation using leave-one-out cross-validation and WAIC",
    *("Statistics and Computing", "27", "1413–1432"),
)
STACKING = Reference(
    *("Yao, Y.; Vehtari, A.; Simpson, D.; Gelman, A.", 2018),
    *("Using stacking to average Bayesian predictive distributions", "Bayesian Analysis", "13", "917–1007"),
)
POWER_SCALING = Reference(
    *("Kallioinen, N.; Paananen, T.; Bürkner, P.-C.; Vehtari, A.", 2024),
    "Detecting and diagnosing prior and likelihood sensitivity with power-scaling",
    *("Statistics and Computing", "34", "57"),
)
CALIBRATION = Reference(
    "Modrák, M.; Moon, A. H.; Kim, S.; Bürkner, P.; Huurre, N.; Faltejsková, K.; Gelman, A.; Vehtari, A.",
    2025,
    "Simulation-based calibration checking for Bayesian computation: The choice of test quantities shapes sensitivity",
    *("Bayesian Analysis", "20", "461–488"),
)
ARVIZ = Reference(
    *("Kumar, R.; Carroll, C.; Hartikainen, A.; Martin, O.", 2019),
    "ArviZ a unified library for exploratory analysis of Bayesian models in Python",
    *("Journal of Open Source Software", "4", "1143"),
)
GUIDELINES = Reference(
    "Kruschke, J. K.", 2021, "Bayesian analysis reporting guidelines", "Nature Human Behaviour", "5", "1282–1291"
)
