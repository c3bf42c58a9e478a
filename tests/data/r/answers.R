# Generates expressions and labels, and writes what R makes of them. Run in this folder, in a UTF-8 locale:
# Rscript answers.R [how many expressions] [seed]
options(warn = -1)
given <- as.integer(commandArgs(TRUE))
count <- c(given, 700)[1]
set.seed(c(given[-1], 1)[1])
icuSetCollate(locale = "en_US")
stopifnot(identical(sort(c("b", "65+", "A", "<18", "a", "18-64")), c("<18", "18-64", "65+", "a", "A", "b")))
json <- function(value) jsonlite::toJSON(value, digits = I(13), na = "string", auto_unbox = TRUE)
pick <- function(values) values[[sample.int(length(values), 1)]]

# Both sides define these from the same text.
values <- c(
  x = "c(2.5, -1, 0, 0.35, NA, 1000)", z = "c(0.1, 0.2, 0.3, 0.15, 2.675, -0.45)", k = "c(3, 1, 2, 3, 6, 2)",
  g = "c('18-64', '<18', '65+', 'b', 'B', '<18')", m = "matrix(c(1, 0.5, 3, 1, 7, -2, 4, 4, 0.1, 4, 2, 9), 6)",
  f = "factor(c('hi', 'lo', 'lo', NA, 'hi', 'mid'), levels = c('none', 'lo', 'mid', 'hi'))", a = "array(1:24, 2:4)",
  d = "as.Date('2024-02-27') + c(0, 3, 1, 400, 3, -90)"
)
for (name in names(values)) assign(name, eval(str2lang(values[[name]])))

# V is six numbers, S one, I a small count, L conditions, T text, F a factor, M a matrix, D dates and A anything else.
forms <- list(
  V = c("x", "z", "k", "V + V", "V - S", "V * V", "V / S", "V^I", "S^k", "-V", "V %% S", "V %/% S", "V %/% V", "(V)", "(L)",
        "log(V)", "log(V, 10)", "log(base = 2, V)", "log(V, I)", "floor(log(V, 10))", "exp(z)", "sqrt(V)", "abs(V)", "sign(V)",
        "round(V)", "round(V, 1)", "round(V, 2)", "round(V, -1)", "round(digits = I, V)", "floor(V)", "ceiling(V)", "trunc(V)",
        "log2(V)", "log10(V)", "log1p(V)", "expm1(z)", "sin(k) + cos(z) * tan(z)", "plogis(V)", "qlogis(z)", "cumsum(V)",
        "pmin(V, S)", "pmax(V, V)", "ifelse(L, V, S)", "c(scale(V))", "scale(V, FALSE)[, 1]", "as.numeric(scale(V, S, 2))",
        "as.integer(F)", "as.numeric(F)", "as.integer(V)", "as.numeric(as.character(V))", "rowSums(M)", "rowMeans(M)", "M[, 2]",
        "(V)[6:1]", "(V)[k]", "(11:20)[F]", "M[cbind(k, 2)]", "seq_along(T)", "as.numeric(D - D)", "as.numeric(D)",
        "rep(A, length.out = 6)", "seq(S, S, length.out = 6)", "1:6", "seq(0.1, 0.6, 0.1)"),
  S = c("2", "0.1", "10", "0.3", "1e-4", "3L", "pi", "-2", "0", "mean(V)", "mean(V, na.rm = TRUE)", "median(V)", "sd(V)", "var(V)",
        "var(V, V)", "sd(M)", "sum(V, S)", "sum(L, na.rm = TRUE)", "min(A)", "max(V, S, na.rm = TRUE)", "quantile(z, 0.4)",
        "quantile(k, 0.7)", "length(A)", "nrow(M)", "nlevels(F)", "(V)[I]", "M[I, 1]", "a[1, 2, 3]", "S + S", "(S * S)", "-S^2"),
  I = c("1", "2", "3", "2", "2.6", "0"),
  L = c("V > S", "V <= V", "V == S", "V != V", "z > mean(z)", "T == 'b'", "T == T", "F == 'lo'", "F != T", "!L", "L & L", "L | L",
        "(L)", "V %in% A", "T %in% c('<18', 2, NA)", "F %in% T", "is.na(V)", "is.na(F)", "is.finite(V)", "is.finite(T)",
        "ordered(f) >= 'mid'", "D > '2024-02-28'", "D == max(D)"),
  T = c("g", "as.character(F)", "as.character(z * 3 / k)", "as.character(L)", "as.character(D)", "tolower(T)", "toupper(F)",
        "trimws(paste(' ', g))", "paste(g, k)", "paste(z, g, sep = '_')", "ifelse(L, T, 'other')", "ifelse(k > 2, k, g)", "as.vector(F)"),
  F = c("f", "factor(T)", "factor(F)", "as.factor(F)", "as.factor(k)", "factor(z + S - S)", "factor(k * 0.1 + z)", "factor(L)",
        "factor(D)", "droplevels(F)", "relevel(F, 2)", "relevel(f, ref = 'hi')", "relevel(factor(k + 1), ref = 3)", "ordered(T)",
        "factor(k, c(6, 3, 2, 1, 0))", "factor(k, labels = c('d', 'c', 'b', 'a'))", "factor(g, levels = unique(g))", "(F)[k]"),
  M = c("m", "cbind(V, V)", "cbind(S, V, M)", "t(rbind(V, V))", "M * V", "(M + M)", "(M / S)", "scale(M)", "round(M, 1)",
        "matrix(c(V, V), 6)", "matrix(c(V, V), ncol = 2, byrow = TRUE)", "ifelse(M > 1, M, 0)", "pmax(M, V)", "M[6:1, ]"),
  D = c("d", "(D + k)", "(D - I)", "as.Date(as.character(D))", "pmin(D, d[2])", "as.Date(k, '1899-12-30')",
        "as.Date(paste(k, 3, 2021), '%d %m %Y')", "as.Date(k, origin = '2000-01-01')", "(D)[k]"),
  A = c("V", "c(V, S)", "c(M)", "as.numeric(M)", "as.integer(M)", "unique(V)", "unique(round(M / 9))", "which(L)", "(V)[which(L)]",
        "(V)[-I]", "M[M > 1]", "M[-1, ]", "M[]", "var(M)", "var(M, V)", "colSums(M)", "colMeans(M)", "dim(M)", "t(V)", "aperm(a)",
        "aperm(a, c(2, 3, 1))[, , 1]", "rep(V, I)", "rep(1:2, I, I)", "rep(1:2, I, each = I)", "rep(each = I, 1:2, I)", "rep(V, k)",
        "rep(1:3, I, I, I)", "S:S", "-I:I", "seq(S, S)", "seq(I, 4, by = 0.7)", "seq(0, 0.3, 0.1)", "seq(S, S, length.out = I)",
        "matrix(S, ncol = I)", "matrix(V, I)", "array(V, c(1, 3, 2))", "quantile(z, c(0.1, 0.2, 0.8))", "numeric(I)"),
  other = c("c(F, F)", "c(T, k)", "c(L, S)", "unique(F)", "unique(T)", "rep(F, 2)", "min(ordered(F))", "matrix(F, 2)", "c(D, D)",
            "min(D)", "median(D)", "seq(d[1], d[2], 1)", "M %in% V", "as.character(m)", "cbind(g, k)", "character(I)")
)
generated <- function(kind, depth) {
  choices <- forms[[kind]]
  holes <- "(?<![\\w'%.])[VSILTFMDA](?![\\w'])"
  ends <- choices[!grepl(holes, choices, perl = TRUE)]
  form <- pick(if (depth <= 0 && length(ends)) ends else choices)
  found <- gregexpr(holes, form, perl = TRUE)
  regmatches(form, found) <- list(vapply(regmatches(form, found)[[1]], function(hole) generated(hole, depth - sample(2, 1)), ""))
  form
}
answer <- function(text) {
  value <- eval(str2lang(text))
  shown <- if (is.factor(value) || is.character(value)) as.character(value) else signif(as.numeric(value), 13)
  c(list(expression = text, shape = I(if (is.null(dim(value))) length(value) else dim(value)), values = I(replace(shown, is.na(shown), NA))),
    if (is.factor(value)) list(levels = I(levels(value))))
}
written <- c(
  "var(cbind(k, z))", "rep(1:2, 2, 3)", "floor(log(1000, 10))", "round(0.35, 1)", "factor(c(0.1 + 0.2, 0.3))", "factor(g)",
  "round(seq(0.05, 0.95, 0.1), 1)", "round(c(0.285, 1.005, 2.675, 1e15 + 0.5, -0.125), 2)", "round(c(15, 25, 250, 1350), -2)",
  "floor(log(10^(1:15), 10))", "floor(log(2^(1:40), 2))", "c(1 %% 0.1, 1 %/% 0.1, 0.3 %/% 0.1, 5 %/% 0, -1 %% Inf)", "0.1:3.1",
  "c(0.1, 0.2, 0.3) >= mean(c(0.1, 0.2, 0.3))", "sum(rep(0.1, 10)) == 1", "as.character(c(1 / 3, 1e-4, 0.00015, 1e-20, 1e20, -Inf))",
  "c(a = 1, b = 2, a = 3)['a']", "toupper('straße')", "as.Date('2024-01-31T23:30:00-05:00')", "'\\101\\x42\\u43'", "(-Inf)^0.5"
)
texts <- unique(c(written, replicate(count, generated(pick(c("V", "V", "S", "L", "T", "F", "F", "M", "D", "A", "A", "other")), 3))))
answers <- Filter(Negate(is.null), lapply(texts, function(text) tryCatch(answer(text), error = function(error) NULL)))
writeLines(c(json(as.list(values)), vapply(answers, json, "")), "expressions.jsonl")

# Labels of a few characters, so that many differ only in accents, case or signs.
alphabets <- c(
  intToUtf8(32:126), "aAbB 1-_.<+", "aAáÁàâäÄåÅãæÆeEéèêë", "oOöÖøØóőœŒsSßšśzZžż", "cCçčćdDđðlLłnNñńiIıİíîuUüúůtTþ",
  "15<>≤≥=–—−-+±%°µ€£$~×²½’'“\" \u00a0", "αΑάβΒγμσΣωΩaz", "аАбвгґеЕёєжиіїйЙкяЯaz", "北南東京あアかカがんa1가나"
)
label <- function(alphabet) intToUtf8(sample(utf8ToInt(alphabet), sample(4, 1), TRUE))
writeLines(vapply(alphabets, function(each) json(sort(unique(c(strsplit(each, "")[[1]], replicate(count / 10, label(each)))))), ""), "sorted.jsonl")
