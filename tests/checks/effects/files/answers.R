# Simulates trial.csv, and writes answers.json from lme4 and marginaleffects. Run it in this folder.
suppressMessages({library(lme4); library(marginaleffects)})
set.seed(15)
sizes <- sample(c(4, 12, 40), 60, TRUE)
clinic <- rep(seq_along(sizes), sizes)
n <- length(clinic)
d <- data.frame(
  clinic = sprintf("c%02d", clinic), urban = rep(round(rnorm(60), 1), sizes),
  arm = sample(c("placebo", "low", "high"), n, TRUE), sex = sample(c("F", "M"), n, TRUE, c(0.7, 0.3)),
  age = round(exp(rnorm(n, 3.6, 0.35))), years = round(runif(n, 0.5, 3), 1)
)
u <- rnorm(60)[clinic]
shift <- with(d, 0.4 * (arm == "low") - 0.3 * (arm == "placebo") + 0.5 * (sex == "M") * (arm == "low") + 0.8 * log(age / 36) + 0.4 * urban)
d$score <- round(50 + 5 * shift + 3 * u + rnorm(n, 0, 4), 1)
d$cured <- rbinom(n, 1, plogis(-0.5 + shift + u))
d$visits <- rpois(n, d$years * exp(0.3 + 0.6 * shift + 0.6 * u))
d <- d[sample(n), ]
write.csv(d, "trial.csv", row.names = FALSE)

right <- "arm * sex + log(age) + urban + (1 | clinic)"
fits <- list(
  score = lmer(paste("score ~", right), d),
  cured = glmer(paste("cured ~", right), d, binomial, nAGQ = 9),
  visits = glmer(paste("visits ~ offset(log(years)) +", right), d, poisson, nAGQ = 9)
)
answers <- lapply(fits, function(fit) {
  by_package <- function(re.form, variables, ...) {
    found <- suppressWarnings(avg_comparisons(fit, variables = variables, re.form = re.form, ...))
    list(mean = found$estimate, se = found$std.error)
  }
  # Neither package integrates over new groups, so that is done on a grid of the normal's quantiles.
  over_new <- function(column, values, rows = d) {
    effects <- qnorm(ppoints(2000)) * attr(VarCorr(fit)$clinic, "stddev")
    means <- sapply(values, function(value) {
      rows[[column]] <- value
      mean(family(fit)$linkinv(outer(predict(fit, rows, re.form = NA), effects, "+")))
    })
    unname(means[2] - means[1])
  }
  contrasts <- list(arm = c("placebo", "low"), age = c(30, 60), urban = c(-1, 1))
  each <- function(re.form) lapply(setNames(nm = names(contrasts)), function(name) by_package(re.form, contrasts[name]))
  list(
    observed = each(NULL), typical = each(NA),
    new = lapply(setNames(nm = names(contrasts)), function(name) list(mean = over_new(name, contrasts[[name]]))),
    by_sex = by_package(NULL, contrasts["arm"], by = "sex"),
    ratio = by_package(NULL, contrasts["arm"], comparison = "ratioavg"),
    at_men = by_package(NULL, contrasts["arm"], newdata = transform(d, sex = "M"))
  )
})
jsonlite::write_json(answers, "answers.json", auto_unbox = TRUE, digits = 5, pretty = TRUE)
