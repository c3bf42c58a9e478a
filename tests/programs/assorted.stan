// A summed-out state, data merged with missing values, and a residual.
data {
  int<lower=1> N;
  int<lower=0> gaps;
  array[N, 4] int<lower=0, upper=1> visits;
  vector[N - gaps] x_obs;
  vector[N] y;
}
parameters {
  real<lower=0, upper=1> occupied;
  real<lower=0, upper=1> detected;
  real a;
  real b;
  real m;
  real<lower=0> s;
  vector[gaps] x_mis;
}
model {
  vector[N] x = append_row(x_obs, x_mis);
  [occupied, detected] ~ beta(4, 4);
  [a, b] ~ std_normal();
  m ~ normal(3, 1);
  s ~ gamma(8, 10);
  x ~ normal(m, 1);
  y - a - b * x ~ normal(0, s);
  for (n in 1:N) {
    real if_there = log(occupied) + bernoulli_lpmf(visits[n] | detected);
    target += sum(visits[n]) ? if_there : log_sum_exp(if_there, log1m(occupied));
  }
}
