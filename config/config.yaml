# The example study. Only `models` is required; README.md in this folder lists every key.
# Paths are relative to the study folder.
title: Coins, heights, a collider and visits to the doctor
description: Four small analyses that between them show what a config can say.
seed: 123

# The checks that every model gets, unless it names its own.
checks: [prior, posterior, loo, sensitivity]

# Your own analysis of the fits, run by papermill and shown in the report.
notebooks: [notebooks/growth.ipynb]

datasets:
  flips:
    file: data/flip.RData              # holds one vector, `flip`
  children:
    file: data/height.RData            # holds one data frame; with several, `object:` picks one
    where: age <= 12                   # a row filter, written as in R
    columns:                           # new columns, made after the filter
      z: scale(weight)
      z2: z^2
    description: Children measured in the United States' NHANES survey of 2017–2018.
  simulated:
    file: data/collider.csv
  new_cases:
    file: data/collider_new.csv        # only predicted, so it needs no outcome
  patients:
    file: data/visits.csv

models:
  coin:
    stan: stan/coin.stan
    datasets: [flips]                  # `flip` is matched by name, and N follows from `array[N]`

  # Two models of the same observations are compared without being asked.
  line:
    stan: stan/line.stan
    datasets: [children]
    focus: [beta]                      # the estimates that lead the report
  quadratic:
    stan: stan/quadratic.stan
    datasets: [children]
    data:                              # only what the names do not settle
      y: height
      X: [z, z2]                       # columns become a matrix, and name its coefficients: beta[z2]
    checks: [prior, posterior, loo, sensitivity, recovery, mle]
    posterior: {by: [sex]}             # a check's own settings sit under its name
    recovery: {truth: {alpha: 130, sigma: 7}}

  collider:                            # two outcomes, each checked separately
    stan: stan/collider.stan
    datasets: [simulated]
    predict: [new_cases]
    focus: [x_on_y, w_on_y]

  # A regression needs no Stan. The checks reject the first of these, and the comparison prefers the second.
  poisson:
    formula: visits ~ coinsurance + diseases + health
    family: poisson
    datasets: [patients]
  negative_binomial:
    formula: visits ~ coinsurance + diseases + health
    family: negative_binomial
    datasets: [patients]
    priors:
      diseases: normal(0, 0.05)        # the others are scaled to the data, and printed in the report
    effects:                           # in visits a year; without this key, each predictor gets one
      paying: {of: coinsurance, from: 0, to: 100}
      illness: {of: health}
    hypotheses:
      deters: paying < 0
      by_a_quarter: paying.ratio < 0.75
