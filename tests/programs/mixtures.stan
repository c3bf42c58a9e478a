// Likelihoods that have no `_rng`: zero inflation, a hurdle and a mixture.
data {
  int<lower=1> N;
  vector[N] x;
  array[N] int<lower=0> count;
  vector<lower=0>[N] cost;
  vector[N] mass;
}
parameters {
  vector<lower=0, upper=1>[3] p;
  vector[2] a;
  vector[2] b;
  ordered[2] mu;
  vector<lower=0>[2] s;
}
model {
  p ~ beta(4, 4);
  a ~ normal(1, 0.5);
  b ~ normal(0, 0.5);
  mu ~ normal([-2, 2], 0.5);
  s ~ gamma(8, 10);
  for (n in 1:N) {
    real eta = a[1] + b[1] * x[n];
    if (count[n] == 0) target += log_mix(p[1], 0, poisson_log_lpmf(0 | eta));
    else target += log1m(p[1]) + poisson_log_lpmf(count[n] | eta);
    if (cost[n] == 0) target += log(p[2]);
    else target += log1m(p[2]) + lognormal_lpdf(cost[n] | a[2] + b[2] * x[n], s[1]);
  }
  for (n in 1:N) {
    vector[2] parts = log([p[3], 1 - p[3]]');
    for (k in 1:2) parts[k] += normal_lpdf(mass[n] | mu[k], s[2]);
    target += log_sum_exp(parts);
  }
}
