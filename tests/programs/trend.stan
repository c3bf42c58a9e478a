// A trend whose time is counted from the first, the least and the mean year, with a dose for each site; and an angle.
data {
  int N;
  int J;
  array[N] int year;
  array[N] int<lower=1, upper=J> g;
  vector[J] dose;
  vector[N] y;
  vector[N] heading;
}
transformed data {
  real total = 0;
  for (n in 1 : N) {
    total += year[n];
  }
  vector[N] years = to_vector(year);
  vector[N] t = ((years - year[1]) + (years - min(year)) + (years - total / N + 11.5)) / 3;
}
parameters {
  real a;
  real b;
  real c;
  real direction;
}
model {
  y ~ normal(a + b * t + c * dose[g], 0.1);
  direction ~ normal(-1, 1);
  heading ~ von_mises(direction, 20);
}
