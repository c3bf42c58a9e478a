// Outcomes of many kinds, for the questions that may be asked of each.
data {
  int<lower=1> N;
  vector[N] x;
  array[N] int<lower=1, upper=3> kind;
  array[N] int<lower=1, upper=3> grade;
  array[N] int<lower=0> tries;
  array[N] int<lower=0> hits;
  vector<lower=0>[N] time;
  vector[N] lagged;
  vector[N] y;
  int<lower=1> G;
  vector[G] grid;
}
parameters {
  vector[3] level;
  vector[5] slope;
  ordered[2] cuts;
  real<lower=0> shape;
}
model {
  level ~ normal(0, 100);
  slope ~ normal(0, 100);
  cuts ~ normal(0, 5);
  shape ~ gamma(2, 1);
  y ~ normal(level[kind] + slope[1] * x, 2);
  grade ~ ordered_logistic(slope[2] * x, cuts);
  hits ~ binomial_logit(tries, slope[3] * x);
  for (n in 1:N) time[n] ~ weibull(shape, exp(slope[4] * x[n])) T[0.01, ];
  for (n in 2:N) lagged[n] ~ normal(slope[5] * (x[n] - x[n - 1]), 1);
}
generated quantities {
  vector[N] mean_time = exp(slope[4] * x) * tgamma(1 + 1 / shape);
  vector[G] survival = exp(-pow(grid, shape));
}
