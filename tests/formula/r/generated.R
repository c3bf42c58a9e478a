# Generates formulas, and writes R's model matrix of each. Run in this folder: Rscript generated.R [how many] [seed]
options(warn = -1)
given <- as.integer(commandArgs(TRUE))
set.seed(c(given[-1], 1)[1])
icuSetCollate(locale = "en_US")
stopifnot(identical(sort(c("65+", "<18", "18-64")), c("<18", "18-64", "65+")))
pick <- function(values, ...) values[[sample.int(length(values), 1, ...)]]

d <- expand.grid(a = c("65+", "<18", "18-64"), b = c("m", "F"), ok = c(TRUE, FALSE), k = c(10, 2), stringsAsFactors = FALSE)
d <- transform(d[sample(24), ], x = round(rnorm(24, 3), 1), z = round(runif(24, 1, 9), 1), y = round(rnorm(24), 1))
write.csv(d, "generated.csv", row.names = FALSE)

variables <- c(rep(c("x", "z", "a", "b"), 5), "ok", "factor(k)", "log(z)", "poly(x, 2)", "scale(z)", "I(x + 1)", "I(x+1)", "I(x > 3)",
               "cbind(x, z)", "`a`", ".")
term <- function(depth) {
  if (depth <= 0) return(pick(variables))
  part <- function() term(depth - sample(2, 1))
  switch(pick(c("join", "sum", "power", "bare"), prob = c(5, 3, 1, 1)),
    join = paste(part(), pick(c(":", "*", "/", "%in%")), part()), sum = paste0("(", summed(depth - 1), ")"),
    power = paste0("(", summed(depth - 1), ")^", pick(2:3)), bare = part())
}
summed <- function(depth) {
  parts <- sample(c(replicate(pick(1:3), term(depth - pick(0:1))), if (runif(1) < 0.4) pick(c("0", "1"))))
  signs <- c(pick(c("", "-"), prob = c(9, 1)), sample(c(" + ", " - "), length(parts) - 1, TRUE, c(3, 1)))
  paste0(signs, parts, collapse = "")
}
written <- c("(x + z - 1)", "x + (0 + z)", "x %in% a", "(0 + a) * x", "(1 + a):x", "a", "x - (z - 1)", "0 + x - 0", "0 + x:a + z:b",
             "(a + b) / x", "(x + z) %in% (a + b)", "I(x+1) * b - I(x + 1):b", "-1 + b:a + offset(z)", "a * x %in% b", "z - a + x:a:z")
texts <- paste("y ~", unique(c(written, replicate(c(given, 420)[1], summed(pick(1:3))))))

# A weighted sum of each column stands for its values.
answer <- function(text) {
  X <- model.matrix(as.formula(text), d)
  if (ncol(X) <= 30) jsonlite::toJSON(list(formula = text, names = I(as.character(colnames(X))), sums = I(unname(colSums(X * sqrt(1:24))))),
                                      digits = I(8), auto_unbox = TRUE)
}
writeLines(unlist(lapply(texts, answer)), "generated.jsonl")

# R works out each variable on all rows, and only then drops those with a gap.
d$y[c(1, 7)] <- NA
gapped <- paste("y ~", c("scale(x) + poly(z, 2)", "I(x - x[1]) + cumsum(z) + seq_along(z)", "I(x > median(x)) + I(z / length(z))",
                         "I(c(NA, x[-24])) + as.integer(factor(z))"))
jsonlite::write_json(lapply(setNames(gapped, gapped), function(text) unname(model.matrix(as.formula(text), d))), "gapped.json", digits = I(8))
