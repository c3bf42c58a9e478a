"""Every number in the sentences that a reader sees, against the result files and the data."""

import json
import re
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from report_pages import NUMBER, agrees, assert_numbers

from bayesmake.toolchain.bundles import cmdstan_version

WITHOUT_CODE = """paragraphs => paragraphs.map(paragraph => {
    const copy = paragraph.cloneNode(true);
    copy.querySelectorAll("code").forEach(code => code.replaceWith("name"));
    return copy.textContent;
})"""


class Stored:
    def __init__(self, study, model, dataset="sample"):
        self.study, self.folder = study, study / "results/fits" / model / dataset

    def json(self, name):
        return json.loads((self.folder / f"{name}.json").read_bytes())

    def csv(self, name):
        return pd.read_csv(self.folder / f"{name}.csv")

    @property
    def summary(self):
        return self.csv("summary").set_index("variable")

    @property
    def data(self):
        return pd.DataFrame({name: self.json("data")[name] for name in "xy"})


def sentences(page, anchor, selector="> p:not(.note), > .callout p"):
    return " ".join(page.locator(f'[id="{anchor}"]').locator(selector).evaluate_all(WITHOUT_CODE))


def data_numbers(fit):
    table = pd.read_csv(fit.study / "data.csv")
    kept = table[table.x < 1.5]
    return [len(table), len(kept), kept.y.isna().sum(), len(fit.data)]


def explore_numbers(fit):
    y = fit.data.y
    return [len(y), y.min(), y.max(), y.mean(), y.std(), y.corr(fit.data.x, method="spearman"), data_numbers(fit)[2]]


def prior_numbers(fit):
    prior = fit.json("details/prior")
    widest = max(each["narrowing"] for each in prior["parameters"])
    return [95, *prior["outcomes"][0]["simulated_range"], fit.data.y.min(), fit.data.y.max(), 100 * widest]


def diagnose_numbers(fit):
    diagnostics = fit.json("diagnostics")
    settings, worst = diagnostics["attempts"][-1]["settings"], diagnostics["statistics"]
    statistics = [worst[name] for name in ("r_hat", "ess_bulk", "ess_tail", "divergences")]
    return [settings["draws"], settings["chains"], len(diagnostics["attempts"]), *statistics]


def estimates_numbers(fit):
    return [95, *fit.summary.loc["beta", ["mean", "lower", "upper"]]]


def ppc_numbers(fit):
    outcome = fit.json("details/ppc")["outcomes"][0]
    coverage = [100 * share for share in outcome["pit"]["coverage"]]
    return [50, 80, 95, *coverage, len(fit.data), outcome["tests"], *outcome["r_squared"].values()]


def curves_numbers(fit):
    curve = fit.json("details/curves")["outcomes"][0]["curves"][0]
    centre, change = curve["expected"][""]["centre"], curve["changes"][""]
    return [
        fit.data.x.min(),
        fit.data.x.max(),
        centre[0],
        centre[-1],
        95,
        change["mean"],
        change["lower"],
        change["upper"],
    ]


def loo_numbers(fit):
    loo, settings = fit.json("loo")["y"], fit.json("provenance")["used"]
    draws = settings["chains"] * settings["draws"]
    return [len(fit.data), loo["elpd"], loo["se"], loo["p_loo"], min(1 - 1 / np.log10(draws), 0.7)]


def sensitivity_numbers(fit):
    table = fit.csv("sensitivity")
    tested, decided = table.conflict.count(), (table.diagnosis == "strong prior, weak likelihood").sum()
    shares = 100 * table.prior_share.max(), 300 * table.prior_share_mcse[table.prior_share.idxmax()]
    limit = fit.json("details/sensitivity")["limit"]
    return [
        *shares,
        *[1] * bool(shares[0] < 1),
        table.conflict.abs().max(),
        limit,
        table.pull.abs().max(),
        tested,
        decided,
        len(table),
    ]


def recovery_numbers(fit):
    table = fit.csv("recovery")
    return [95, table.truth.between(table.lower, table.upper).sum(), len(table)]


def calibration_numbers(fit):
    calibration = fit.json("details/calibration")
    return [calibration["fitted"], len(calibration["quantities"])]


def mle_numbers(fit):
    table = fit.csv("mle").set_index("variable")
    return [((fit.summary["mean"] - table.estimate).abs() / table.se).max()]


def predict_numbers(fit):
    table, y = fit.csv("predictions/new"), pd.read_csv(fit.study / "new.csv").y
    error = table["mean"] - y
    errors = [np.sqrt((error**2).mean()), error.abs().mean(), error.mean(), -error.mean()]
    covered = 100 * y.between(table.lower, table.upper).mean()
    return [len(y), table["mean"].min(), table["mean"].max(), *errors, covered, 95]


def compare_numbers(fit):
    worse = pd.read_csv(fit.study / "results/comparisons/sample/y.csv").set_index("model").loc["flat"]
    return [-worse.elpd_diff, worse.se_diff]


EXPECTED = {
    "dataset:sample:bind": data_numbers,
    "dataset:sample:compare": compare_numbers,
    "fit:line:sample:bind": data_numbers,
    "fit:line:sample:explore": explore_numbers,
    "fit:line:sample:prior": prior_numbers,
    "fit:line:sample:diagnose": diagnose_numbers,
    "fit:line:sample:estimates": estimates_numbers,
    "fit:line:sample:ppc": ppc_numbers,
    "fit:line:sample:curves": curves_numbers,
    "fit:line:sample:loo": loo_numbers,
    "fit:line:sample:sensitivity": sensitivity_numbers,
    "fit:line:sample:recovery": recovery_numbers,
    "fit:line:sample:calibration": calibration_numbers,
    "fit:line:sample:mle": mle_numbers,
    "fit:line:sample:predict": predict_numbers,
    "fit:flat:sample:loo": loo_numbers,
    "fit:flat:sample:sensitivity": sensitivity_numbers,
}
"""For each section, the few numbers that its sentences may hold."""


def test_each_sections_sentences(opened, mixed_study):
    page, wrong = opened(mixed_study), []
    for anchor, numbers in EXPECTED.items():
        text = sentences(page, anchor)
        stored = numbers(Stored(mixed_study, "flat" if ":flat:" in anchor else "line"))
        assert NUMBER.search(text), anchor
        unknown = [shown for shown in NUMBER.findall(text) if not any(agrees(shown, float(x)) for x in stored)]
        wrong += [(anchor, unknown, text, stored)] * bool(unknown)
    assert not wrong


def test_the_first_screen(opened, mixed_study):
    page = opened(mixed_study)
    verdicts = [
        Stored(mixed_study, model).json("diagnostics")["verdict"] for model in ("line", "flat", "hurried", "hits")
    ]
    points = page.locator(".summary .callout li").count()
    standing = page.locator(".standing").inner_text()
    assert_numbers(standing, 5, verdicts.count("pass"), verdicts.count("fail"), 1, points)
    for line in page.locator(".overview > li:has(dl)").all():
        summary = Stored(mixed_study, line.locator("a b").inner_text()).summary.rename(lambda name: name.lstrip("'"))
        stored = summary.loc[line.locator("dt").all_inner_texts(), ["mean", "lower", "upper"]]
        assert_numbers(" ".join(line.locator("dd").all_inner_texts()), *stored.to_numpy().flat)
    assert page.locator(".overview dt").first.inner_text() == "beta"
    effect = Stored(mixed_study, "line").csv("effects").iloc[0]
    answer = sentences(page, "summary", "> .answers li:first-child")
    assert_numbers(answer, *effect[["from", "to", "mean", "lower", "upper"]], len(Stored(mixed_study, "line").data))
    best = sentences(page, "summary", "> .findings:not(.answers) li")
    assert_numbers(best, *compare_numbers(Stored(mixed_study, "line")))


def test_the_table_of_estimates_and_its_file(opened, mixed_study):
    fit = Stored(mixed_study, "flat")
    rows = opened(mixed_study).locator('[id="fit:flat:sample:estimates"] tbody tr').all_inner_texts()
    stored = fit.summary[["mean", "sd", "lower", "upper", "p_positive", "r_hat", "ess_bulk", "ess_tail"]]
    stored = stored.assign(p_positive=stored.p_positive.clip(0.001, 0.999))
    assert_numbers(" ".join(rows), *stored.to_numpy().flat)
    assert fit.csv("tables/estimates").Mean.to_numpy() == pytest.approx(stored["mean"].to_numpy(), abs=0.051)
    for row, error in zip(rows, fit.summary.mcse_mean, strict=True):
        assert 10.0 ** -len(NUMBER.search(row)[0].partition(".")[2]) >= error


def test_the_methods_paragraph(opened, many_study):
    text = opened(many_study).locator(".methods").inner_text()
    assert (many_study / "results/methods.txt").read_text(encoding="utf-8").startswith(text)
    versions = [f"CmdStan {cmdstan_version()}", f"bayesmake {version('bayesmake')}", f"ArviZ {version('arviz')}"]
    assert all(each in text for each in versions)
    cited = re.findall(r"\((\w+)[^()]*?, (\d{4})", text)
    keys = re.findall(r"@article\{(\D+)(\d+),", (many_study / "results/references.bib").read_text(encoding="utf-8"))
    assert sorted((name.lower(), year) for name, year in cited) == sorted(keys)

    fits = [json.loads(file.read_bytes()) for file in many_study.glob("results/fits/*/*/diagnostics.json")]
    settings = pd.DataFrame([fit["attempts"][-1]["settings"] for fit in fits])
    worst = pd.DataFrame([fit["statistics"] for fit in fits])
    attempts = [len(fit["attempts"]) for fit in fits if len(fit["attempts"]) > 1]
    assert {fit["verdict"] for fit in fits} == {"pass"} and not worst.divergences.any()
    assert_numbers(
        re.sub("|".join([r", \d{4}\)", "“.*?”", *versions]), "", text),
        *(2, len(fits), 1),
        *(
            end
            for name in ("chains", "draws", "warmup", "adapt_delta")
            for end in dict.fromkeys(settings[name].agg(["min", "max"]))
        ),
        *[len(attempts)] * (len(attempts) > 3),
        *[max(attempts, default=0)] * bool(attempts),
        *(worst.r_hat.max(), worst.ess_bulk.min(), worst.ess_tail.min(), 95),
    )


def test_the_methods_own_up_to_what_went_wrong(opened, mixed_study):
    page = opened(mixed_study)
    text = page.locator(".methods").inner_text()
    diverged = Stored(mixed_study, "hurried").json("diagnostics")["statistics"]["divergences"]
    assert f"{diverged} transitions diverged" in text and "failed for “hurried” on “sample”" in text
    assert "seed set to 77" in text and "2019; for 2 fits" in text
    assert "leaves out 1 fit" in page.locator("#methods").inner_text()


def test_the_sentences_across_datasets(opened, many_study):
    folders = sorted(many_study.glob("results/fits/line/*"))
    means = pd.DataFrame({folder.name: Stored(many_study, "line", folder.name).summary["mean"] for folder in folders}).T
    page = opened(many_study)
    text = sentences(page, "model:line:across")
    assert_numbers(text, 7, means.beta.min(), means.beta.max(), means.sigma.min(), means.sigma.max())
    assert re.findall(r"sites-s\d+", text) == [*means.beta.agg(["idxmin", "idxmax"]), means.sigma.idxmin(), "sites-s01"]
    assert_numbers(sentences(page, "exceptions:exceptions"), 14, 2)
    overview = " ".join(page.locator(".overview > li").first.locator("dd").all_inner_texts())
    assert_numbers(overview, *means[["beta", "sigma"]].agg(["median", "min", "max"]).T.to_numpy().flat)


def test_what_needs_attention(opened, many_study):
    findings = opened(many_study).locator(".summary .callout li:has-text('Pareto k')").all()
    assert len(findings) == 2
    for finding in findings:
        subject, _, text = finding.text_content().partition(": ")
        fit = Stored(many_study, *subject.split(" on "))
        row = pd.read_csv(many_study / "data.csv").y.idxmax() + 1
        assert_numbers(text, row, fit.csv("loo_pointwise").pareto_k.max())


def test_the_tally_of_many_comparisons(opened, many_study):
    tables = [pd.read_csv(file) for file in many_study.glob("results/comparisons/*/y.csv")]
    gaps = pd.DataFrame([(table.model[0], -table.elpd_diff[1], table.se_diff[1]) for table in tables])
    clear = (gaps[1] >= 4) & (gaps[1] > 2 * gaps[2])
    tallies = clear.groupby(gaps[0]).agg(["size", "sum"]).sort_values("size", ascending=False)
    assert_numbers(sentences(opened(many_study), "summary", "> .findings li"), 7, *tallies.to_numpy().flat)


def test_the_checklist_counts_what_it_lists(opened, mixed_study):
    table = pd.read_csv(mixed_study / "results/tables/checklist.csv").set_index("Item")
    assert_numbers(
        sentences(opened(mixed_study), "checklist:items"), 2021, (table.Status == "supplied").sum(), len(table), 1
    )
    assert table.Status["What the data's variables are"] == "supplied"
    assert table.Status["Why this likelihood and these priors"] == "author"
    assert table.loc["A prior predictive check"].tolist()[1:] == ["in part", "For 1 of 4 fits. Add prior to checks:."]
