# Writes public data and R's estimates for them. Run in this folder: Rscript public.R
suppressMessages(for (each in c("jsonlite", "MASS", "ordinal", "survival", "pscl", "glmmTMB", "mgcv", "nnet", "metafor"))
  library(each, character.only = TRUE))

data(bioChemists)
bcg <- escalc("RR", ai = tpos, bi = tneg, ci = cpos, di = cneg, data = metadat::dat.bcg)
tables <- list(
  wine = transform(wine[c("temp", "contact", "judge")], rating = as.integer(wine$rating)), housing = housing,
  births = birthwt[c("race", "lwt", "smoke")], lung = lung[c("time", "status", "age", "sex")], articles = bioChemists,
  salamanders = Salamanders[c("count", "mined", "cover", "site")], cbpp = lme4::cbpp, crashes = mcycle, cars = cars,
  tumours = gbsg[c("pgr", "nodes", "age", "size", "grade")], air = airquality[c("Temp", "Ozone", "Wind")],
  bcg = data.frame(trial = bcg$trial, latitude = bcg$ablat, effect = round(c(bcg$yi), 5), error = round(sqrt(bcg$vi), 5)),
  plants = as.data.frame(CO2)[c("uptake", "conc", "Type")]
)
for (name in names(tables)) {
  write.csv(tables[[name]], file.path("public", paste0(name, ".csv")), row.names = FALSE, quote = FALSE)
  assign(name, read.csv(file.path("public", paste0(name, ".csv")), stringsAsFactors = TRUE))
}

cases <- list()
keep <- function(case, data, formula, family, estimate, se, names, ..., fitted = NULL) {
  cases[[case]] <<- list(data = data, model = list(formula = formula, family = family, ...), fitted = fitted,
                         estimate = as.list(setNames(estimate, names)), se = as.list(setNames(se, names)))
}
errors <- function(fit) sqrt(diag(vcov(fit)))
curve <- function(fit, column = 1) {
  found <- predict(fit, type = "response", se.fit = TRUE)
  list(mean = cbind(found$fit)[, column], se = cbind(found$se.fit)[, column])
}
maximum <- function(start, log_lik) {
  found <- optim(start, function(p) -sum(log_lik(p)), method = "BFGS", hessian = TRUE, control = list(reltol = 1e-14, maxit = 5000))
  list(estimate = found$par, se = sqrt(diag(solve(found$hessian))))
}

fit <- clmm(ordered(rating) ~ temp + contact + (1 | judge), data = wine, nAGQ = 10)
keep("cumulative", "wine", "ordered(rating) ~ temp + contact + (1 | judge)", "cumulative", coef(fit), errors(fit)[1:6],
     c(sprintf("Intercept[%d|%d]", 1:4, 2:5), "temp[warm]", "contact[yes]"))
satisfaction <- 'ordered(Sat, levels = c("Low", "Medium", "High"))'
influence <- c("Infl[Low]", "Infl[Medium]", "Cont[Low]")
fit <- clm(as.formula(paste(satisfaction, "~ Infl + Cont")), weights = Freq, data = housing, link = "probit")
keep("probit_with_counts", "housing", paste(satisfaction, "| weights(Freq) ~ Infl + Cont"), "cumulative", coef(fit),
     errors(fit), c("Intercept[Low|Medium]", "Intercept[Medium|High]", influence), link = "probit")
fit <- multinom(race ~ lwt + smoke, births, trace = FALSE, reltol = 1e-14)
keep("categorical", "births", "race ~ lwt + smoke", "categorical", c(t(coef(fit))), errors(fit),
     paste(rep(2:3, each = 3), "~", c("Intercept", "lwt", "smoke")))

fit <- survreg(Surv(time, status) ~ age + sex, lung)
keep("weibull", "lung", "time | cens(status == 1) ~ age + sex", "weibull", c(coef(fit)[-1], 1 / fit$scale),
     errors(fit)[-1] / c(1, 1, fit$scale), c("age", "sex", "shape"))
# As if each death were noticed only at a visit every 90 days.
visit <- lung$time %/% 90 * 90
fit <- survreg(Surv(ifelse(status == 1, time, ifelse(visit > 0, visit, NA)), ifelse(status == 1, NA, visit + 90),
                    type = "interval2") ~ age + sex, lung, dist = "lognormal")
keep("lognormal_in_intervals", "lung",
     "ifelse(status == 1, time, time %/% 90 * 90) | cens(status, time %/% 90 * 90 + 90) ~ age + sex", "lognormal",
     c(coef(fit), fit$scale), errors(fit) * c(1, 1, 1, fit$scale), c("Intercept", "age", "sex", "sigma"))
fit <- survreg(Surv(1000 * pgr, pgr > 0, type = "left") ~ age + size, tumours, dist = "gaussian")
keep("tobit", "tumours", "1000 * pgr | cens(-(pgr == 0)) ~ age + size", "gaussian", c(coef(fit), fit$scale),
     errors(fit) * c(1, 1, 1, fit$scale), c("Intercept", "age", "size", "sigma"))

counts <- c("Intercept", "fem[Women]", "kid5", "ment")
for (both in list(c("zi", "poisson"), c("hu", "poisson"), c("hu", "negbin"))) {
  kind <- both[1]
  dist <- both[2]
  fit <- (if (kind == "zi") zeroinfl else hurdle)(art ~ fem + kid5 + ment | ment, articles, dist = dist)
  family <- paste0(if (kind == "zi") "zero_inflated_" else "hurdle_", if (dist == "negbin") "negative_binomial" else dist)
  # pscl's hurdle is the chance of a count above 0, and brms's that of a zero.
  keep(family, "articles", c("art ~ fem + kid5 + ment", paste(kind, "~ ment")), family,
       coef(fit) * rep(c(1, if (kind == "zi") 1 else -1), c(4, 2)), errors(fit), c(counts, paste(kind, "~", c("Intercept", "ment"))))
}
fit <- zeroinfl(pgr ~ age + size | 1, tumours, dist = "negbin")
zi <- plogis(coef(fit)[4])
keep("zero_inflated_negative_binomial", "tumours", "pgr ~ age + size", "zero_inflated_negative_binomial",
     c(coef(fit)[1:3], zi), errors(fit) * c(1, 1, 1, zi * (1 - zi)), c("Intercept", "age", "size", "zi"))
fit <- glmmTMB(count ~ mined + cover + (1 | site), zi = ~ mined + (1 | site), salamanders, poisson)
keep("zeros_by_site", "salamanders", c("count ~ mined + cover + (1 | site)", "zi ~ mined + (1 | site)"),
     "zero_inflated_poisson", unlist(fixef(fit)), sqrt(diag(vcov(fit, full = TRUE)))[1:5],
     c("Intercept", "mined[yes]", "cover", "zi ~ Intercept", "zi ~ mined[yes]"))
share <- mean(tumours$pgr == 0)
for (family in c("hurdle_gamma", "hurdle_lognormal")) {
  above <- subset(tumours, pgr > 0)
  fit <- if (family == "hurdle_gamma") glmmTMB(pgr ~ age + size, above, Gamma("log")) else glmmTMB(log(pgr) ~ age + size, above)
  keep(family, "tumours", "pgr ~ age + size", family, c(fixef(fit)$cond, share),
       c(sqrt(diag(vcov(fit)$cond)), sqrt(share * (1 - share) / nrow(tumours))), c("Intercept", "age", "size", "hu"))
}
fit <- glmmTMB(cbind(incidence, size - incidence) ~ factor(period), cbpp, betabinomial)
keep("beta_binomial", "cbpp", "incidence | trials(size) ~ factor(period)", "beta_binomial", fixef(fit)$cond,
     sqrt(diag(vcov(fit)$cond)), c("Intercept", sprintf("factor(period)[%d]", 2:4)))
fit <- glmmTMB(nodes ~ size, tumours, truncated_poisson)
keep("truncated_counts", "tumours", "nodes | trunc(lb = 1) ~ size", "poisson", fixef(fit)$cond, sqrt(diag(vcov(fit)$cond)),
     c("Intercept", "size"), fitted = curve(fit))
fit <- maximum(c(-17, 4, 15), function(p) with(cars, dnorm(dist, p[1] + p[2] * speed, p[3], TRUE) - pnorm((p[1] + p[2] * speed) / p[3], log.p = TRUE)))
keep("truncated", "cars", "dist | trunc(lb = 0) ~ speed", "gaussian", fit$estimate, fit$se, c("Intercept", "speed", "sigma"))
fit <- maximum(c(-17, 4, 2, 0), function(p) with(cars, dnorm(dist, p[1] + p[2] * speed, exp(p[3] + p[4] * speed), TRUE)))
keep("sigma", "cars", c("dist ~ speed", "sigma ~ speed"), "gaussian", fit$estimate, fit$se,
     c("Intercept", "speed", "sigma ~ Intercept", "sigma ~ speed"))

fit <- rma(effect, sei = error, data = bcg, test = "knha")
keep("random_effects", "bcg", "effect | se(error) ~ 1 + (1 | trial)", "gaussian", c(fit$beta, sqrt(fit$tau2)),
     c(fit$se, fit$se.tau2 / 2 / sqrt(fit$tau2)), c("Intercept", "sd(Intercept | trial)"))
fit <- rma(effect ~ latitude, sei = error, data = bcg, method = "FE")
keep("fixed_effect", "bcg", "effect | se(error) ~ latitude", "gaussian", c(fit$beta), fit$se, c("Intercept", "latitude"))

fit <- gam(accel ~ s(times), data = crashes, method = "REML")
keep("smooth", "crashes", "accel ~ s(times)", "gaussian", coef(fit)[1], errors(fit)[1], "Intercept", fitted = curve(fit))
fit <- gam(uptake ~ Type + s(conc, by = Type, k = 5), data = plants, method = "REML")
keep("smooth_by", "plants", "uptake ~ Type + s(conc, by = Type, k = 5)", "gaussian", coef(fit)[1:2], errors(fit)[1:2],
     c("Intercept", "Type[Quebec]"), fitted = curve(fit))
fit <- gam(art ~ fem + s(ment), nb(), articles, method = "REML")
keep("smooth_of_counts", "articles", "art ~ fem + s(ment)", "negative_binomial", coef(fit)[1:2], errors(fit)[1:2],
     counts[1:2], fitted = curve(fit))

# Where the levels' means are in order, a monotonic effect is a factor under another name.
fit <- lm(log1p(pgr) ~ age + factor(grade), tumours)
keep("monotonic", "tumours", "log1p(pgr) ~ age + mo(grade)", "gaussian", coef(fit)[-3] / c(1, 1, 2), errors(fit)[-3] / c(1, 1, 2),
     c("Intercept", "age", "mo(grade)"), fitted = curve(fit))
# A missing value is integrated out of the two normals in closed form.
fit <- maximum(c(74, 0.2, -0.4, 7, 97, -5, 26), function(p) with(air, {
  expected <- p[5] + p[6] * Wind
  ifelse(is.na(Ozone), dnorm(Temp, p[1] + p[2] * expected + p[3] * Wind, sqrt(p[4]^2 + (p[2] * p[7])^2), TRUE),
         dnorm(Temp, p[1] + p[2] * Ozone + p[3] * Wind, p[4], TRUE) + dnorm(Ozone, expected, p[7], TRUE))
}))
keep("gaps", "air", c("Temp ~ mi(Ozone) + Wind", "Ozone | mi() ~ Wind"), "gaussian", fit$estimate, fit$se,
     c("Intercept", "mi(Ozone)", "Wind", "sigma", "Ozone ~ Intercept", "Ozone ~ Wind", "sigma(Ozone)"))

write_json(cases, "public.json", digits = I(5), auto_unbox = TRUE, null = "null")
