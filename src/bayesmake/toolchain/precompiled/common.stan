// Never run. It uses what most programs use, so that the precompiled header holds those templates ready.
data {
  int<lower=0> N;
  int<lower=1> K;
  real<lower=0> scale;
  vector[N] x;
  vector<lower=0>[N] errors;
  array[N] real reals;
  matrix[N, K] X;
  array[N] int<lower=0, upper=1> z;
  array[N] int<lower=1, upper=K> group;
  array[N, K] int<lower=1> choices;
  array[N, K] real rewards;
}
parameters {
  real a;
  real b;
  real<lower=0> s;
  real<lower=0, upper=1> p;
  vector[K] v;
  vector<lower=0>[K] u;
}
transformed parameters {
  vector[K] effects = a + s * v;
}
model {
  a ~ normal(0, 1);
  a ~ normal(0, 2.5);
  a ~ normal(0.5, 2.5);
  a ~ normal(scale, scale);
  s ~ cauchy(0, 1);
  s ~ cauchy(0, 2.5);
  s ~ exponential(1);
  s ~ student_t(3, 0, 2.5);
  s ~ gamma(2, 0.1);
  p ~ beta(1, 1);
  v ~ std_normal();
  v ~ normal(0, 1);
  v ~ normal(0, 2.5);
  v ~ normal(a, s);
  x ~ normal(a + b * x, s);
  x ~ normal(a + X * v, s);
  x ~ normal(effects[group] + b * x, s);
  z ~ bernoulli(p);
  z ~ bernoulli_logit(a + b * x);
  z ~ bernoulli_logit(a + X * v);
  z ~ poisson_log(a + X * v);
  // A derived program leaves observations out like this.
  x[group] ~ normal((a + b * x)[group], s);
  x[group] ~ normal((a + X * v)[group], s);
  z[group] ~ bernoulli(p);
  z[group] ~ bernoulli_logit((a + X * v)[group]);
  for (n in 1 : N) {
    vector[K] state = rep_vector(0, K);
    state[choices[n, 1]] += p * (rewards[n, 1] - state[choices[n, 1]]);
    x[n] ~ normal(a + u[group[n]] * x[n], s);
    z[n] ~ bernoulli_logit(a * u[n]);
    choices[n, 1] ~ categorical_logit(s * state);
  }
}
generated quantities {
  vector[N] mean_x = a + X * v;
  array[N] real x_rep = normal_rng(a + b * x, s);
  array[N] int z_rep = bernoulli_logit_rng(mean_x);
  vector[N] log_lik = rep_vector(0, N);
  array[1] vector[N] copies;
  array[1, N] int counts;
  matrix[N, 3] layout;
  row_vector[2] bounds = [0, sum(z[1 : N]) + sum(group[1 : ]) + sum(log_lik)];
  real lprior = normal_lpdf(a | 0, 1) + normal_lpdf(a | 0, 2.5) + normal_lpdf(v | 0, 1) + normal_lpdf(v | 0, 2.5)
                + std_normal_lpdf(v) + cauchy_lpdf(s | 0, 1) + exponential_lpdf(s | 1) + beta_lpdf(p | 1, 1);
  copies[1] = log_lik;
  counts[1] = z_rep;
  layout[1] = to_row_vector({1.0, N, x[1]});
  for (n in 1 : N) {
    x_rep[n] = normal_rng(mean_x[n], s);
    z_rep[n] = bernoulli_logit_rng(mean_x[n]) + bernoulli_rng(p) + poisson_log_rng(mean_x[n]);
    log_lik[n] = normal_lpdf(x[n] | a + b * x[n], s) + normal_lpdf(x[n] | mean_x[n], s)
                 + bernoulli_logit_lpmf(z[n] | mean_x[n]) + bernoulli_lpmf(z[n] | p)
                 + poisson_log_lpmf(z[n] | mean_x[n]);
  }
}
