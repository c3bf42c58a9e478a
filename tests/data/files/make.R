# Writes the files beside it: `Rscript make.R`, with R 4.4, haven and tibble, in a UTF-8 locale.

frame <- data.frame(
  x = c(1.5, NA, -3), k = c(1L, NA, 3L), flag = c(TRUE, NA, FALSE), word = c("é", "NA", NA),
  site = factor(c("south", "north", NA), levels = c("south", "east", "north")),
  grade = ordered(c("low", "high", "low"), c("low", "high")),
  day = as.Date(c("2024-01-02", NA, "2024-03-01")),
  moment = as.POSIXct("2024-01-02 23:30:00", tz = "America/New_York") + 0:2
)
for (method in c("gzip", "bzip2", "xz")) save(frame, file = paste0("frame_", method, ".RData"), compress = method)
save(frame, file = "frame_plain.rda", compress = FALSE, version = 2)
save(frame, file = "frame_ascii.RData", ascii = TRUE, compress = TRUE)
saveRDS(tibble::as_tibble(frame), "frame_tibble.rds")
dump("frame", "frame.R")

odd <- data.frame(y = c(2, 4, 9), row.names = c("a", "b", "c"))
odd$z <- scale(odd$y)
odd$basis <- cbind(u = 1:3, v = 4:6)
odd$nested <- list(1, "a", NULL)
odd$id <- as.character(c(10L, NA, 30L))
odd$latin <- iconv(c("é", "ü", "é"), "UTF-8", "latin1")
save(odd, file = "odd.RData")

# With a date the frame is rdata's to read, and without one pyreadr may try.
plain <- frame[c("x", "k", "flag", "word", "site")]
plain$row <- 1:3
traps <- data.frame(id = as.character(c(1e5, NA, 0.1 + 0.2)))
latin <- data.frame(word = iconv(c("Ã©", "a", "b"), "UTF-8", "latin1"))
latin$level <- factor(latin$word)
dated <- cbind(plain, id = as.character(c(1e5, NA, 0.1 + 0.2)), day = frame$day)
save(plain, traps, latin, dated, file = "twins.RData")

stan <- list(
  J = 2, w = 0.4, none = numeric(0), k = c(3L, NA, 5L), cube = array(1:24, c(2, 3, 4)), four = array(1:24, c(2, 3, 2, 2)),
  matrices = list(matrix(1:6, 2), matrix(7:12, 2)), named = c(b = 1, a = 2), ragged = list(1:2, 1:3),
  X = matrix(1:4, 2, dimnames = list(NULL, c("age", "dose"))), prior = list(mu = 0, inner = list(sd = 2.5))
)
save(stan, file = "list.RData")
saveRDS(stan, "list.rds")
dump("stan", "list.R")
saveRDS(c(1L, 0L, 1L), "flips.rds")

people <- data.frame(age = c(30, 40))
visits <- data.frame(count = c(1L, 2L, 3L))
helper <- compiler::cmpfun(function(x) { for (i in 1:2) x <- x + i; function(y, ...) x + y })
leftovers <- list(helper(1), as.raw(1:3), sum, expression(a + b), y ~ x, new.env(), .BaseNamespaceEnv, (function(...) environment())(1))
for (i in 1:600) assign(paste0("v", i), i)
prior_sd <- 20
save(list = c("helper", "leftovers", paste0("v", 1:600), "people", "prior_sd"), file = "workspace.RData")
save(people, visits, stan, file = "two_tables.RData")

survey <- data.frame(
  score = haven::labelled(c(1.5, 2.5, NA, 4), label = "Total score"),
  sex = haven::labelled(c(2, 1, 1, 2), c(male = 1, female = 2)),
  region = haven::labelled(c(30, 10, 20, 10), c(west = 10, east = 20, alps = 30)),
  mood = haven::labelled(c(1, 3, 5, 4), c(poor = 1, good = 5)),
  town = c("Graz", "", "Linz", "Graz"), day = as.Date("2024-01-02") + 0:3
)
haven::write_sav(survey, "survey.sav")
haven::write_dta(survey, "survey.dta")
haven::write_xpt(survey, "survey.xpt")
suppressWarnings(haven::write_sas(survey, "survey.sas7bdat"))
saveRDS(survey, "survey.rds")

# What R makes of the expressions that the tests evaluate.
icuSetCollate(locale = "en_US")
x <- c(2.5, -1, 0, 4, NA); k <- c(3, 1, 2, 3, 7); g <- c("b", "a", "B", "b", "c"); m <- matrix(1:6, 2); a <- array(1:24, 2:4)
expressions <- c(
  "-2^2", "2^-1", "2^3^2", "-1:3", "1:3 - 1", "2 * 1:3", "7 %/% 2 * 2", "-7 %% 3", "1 - 2 - 3", "8 / 4 / 2", "1e-3 + .5 + 0x10 + 2L",
  "!k > 2", "k > 1 & x > 0", "k > 5 | x > 0", "k < 5 & x > 0", "!k %in% c(1, 2) | FALSE", "g == 'b'", "g %in% c('a', 'c')", "x %in% c(0, NA)",
  "x[-1]", "x[c(1, 4)]", "x[!is.na(x)]", "m[2, ]", "m[, 2:3]", "m[5]", "a[, , 2]", "a[1, 2, 3]", "a[2, -1, ]", "t(m)", "aperm(a, c(2, 1, 3))",
  "m * c(10, 100)", "ifelse(x > 0, x, 0)", "ifelse(is.na(x), mean(x, na.rm = TRUE), x)", "mean(x)", "sd(k)", "var(k)", "median(k)", "sum(k > 2)",
  "min(k, 0)", "max(k)", "quantile(k, c(0.1, 0.75))", "c(scale(x))", "c(scale(k, scale = FALSE))", "c(scale(k, center = FALSE))", "scale(m)",
  "c(scale(k, 2, 4))", "log(k)", "log(k, base = 2)", "log10(k) + log2(k) + log1p(k) + expm1(k)", "exp(x) + sqrt(k) + abs(x)", "round(x)",
  "round(k / 3, 2)", "floor(x) + ceiling(x) + trunc(x) + sign(x)", "sin(pi / k) + cos(k) + tan(k)", "plogis(x)", "qlogis(k / 10)", "cumsum(k)",
  "pmin(x, 1)", "pmax(x, k)", "rowSums(m)", "colSums(m)", "rowMeans(m)", "colMeans(m)", "length(a)", "c(nrow(m), ncol(m), dim(a))",
  "which(x > 0)", "unique(k)", "rep(1:2, 2)", "rep(1:2, each = 2)", "rep(1:2, c(2, 3))", "seq(0, 1, 0.1)", "seq(0, 1, length.out = 3)",
  "seq_along(k)", "cbind(1, k)", "rbind(m, 7:9)", "matrix(1:6, ncol = 2)", "matrix(1:6, 2, byrow = TRUE)", "array(1:8, c(2, 2, 2))",
  "as.integer(factor(g))", "as.integer(factor(k))", "as.integer(factor(g, levels = c('c', 'B', 'b', 'a')))", "nlevels(factor(g))",
  "as.integer(relevel(factor(g), ref = 'c'))", "as.integer(x)", "tolower(g) == 'b'", "as.integer(factor(paste(g, k)))", "is.finite(1 / x)",
  "ordered(g, c('c', 'B', 'b', 'a')) >= 'b'", "as.numeric(as.Date('31/01/2024', '%d/%m/%Y') + 1)", "as.numeric(as.character(factor(k)))"
)
answers <- lapply(expressions, function(text) {
  value <- eval(parse(text = text))
  list(expression = text, shape = if (is.null(dim(value))) length(value) else dim(value), values = as.numeric(value))
})
lines <- vapply(answers, jsonlite::toJSON, "", digits = 15, na = "null")
writeLines(lines, "expressions.jsonl")
