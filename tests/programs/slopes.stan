// Correlated intercepts and slopes by person, with an index that has no bounds and a product that the file supplies.
data {
  int N;
  int J;
  array[N] int person;
  vector[N] day;
  vector[N] dose;
  vector[N] both;
  vector[N] y;
}
parameters {
  vector[2] mu;
  vector[2] beta;
  array[J] vector[2] own;
}
model {
  mu ~ normal(0, 10);
  beta ~ normal(0, 10);
  own ~ multi_normal(mu, [[4, 1], [1, 2]]);
  for (n in 1:N) {
    int j = person[n];
    y[n] ~ normal(own[j, 1] + own[j, 2] * day[n] + beta[1] * dose[n] + beta[2] * both[n], 1);
  }
}
