// The three regressions of tests/checks/effects/files/answers.R, each with its groups written in another way.
data {
  int<lower=1> N;
  int<lower=1> J;
  array[N] int<lower=1, upper=J> clinic;
  vector[J] urban;
  array[N] int<lower=1, upper=3> arm;
  array[N] int<lower=1, upper=2> sex;
  vector[N] age;
  vector[N] years;
  vector[N] score;
  array[N] int<lower=0, upper=1> cured;
  array[N] int<lower=0> visits;
}
transformed data {
  vector[N] older = log(age) - mean(log(age));
  array[N] int cell;
  for (n in 1:N) cell[n] = arm[n] + 3 * (sex[n] - 1);
}
parameters {
  array[3] vector[6] base;
  vector[3] by_age;
  vector[3] by_urban;
  vector<lower=0>[3] tau;
  real<lower=0> sigma;
  vector[J] centred;
  vector[J] z;
  vector<multiplier=tau[3]>[J] scaled;
}
model {
  base[1] ~ normal(50, 50);
  for (k in 2:3) base[k] ~ normal(0, 5);
  by_age ~ normal(0, 20);
  by_urban ~ normal(0, 20);
  tau ~ normal(0, 5);
  sigma ~ normal(0, 20);
  centred ~ normal(by_urban[1] * urban, tau[1]);
  z ~ std_normal();
  scaled ~ normal(0, tau[3]);
  score ~ normal(base[1][cell] + by_age[1] * older + centred[clinic], sigma);
  cured ~ bernoulli_logit(base[2][cell] + by_age[2] * older + by_urban[2] * urban[clinic] + tau[2] * z[clinic]);
  visits ~ poisson_log(log(years) + base[3][cell] + by_age[3] * older + by_urban[3] * urban[clinic] + scaled[clinic]);
}
