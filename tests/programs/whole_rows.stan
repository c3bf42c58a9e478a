// Each outcome's mean is `a + b * t`, with a `t` that is worked out from the rows as a whole in another way.
functions {
  vector standardised(vector v) {
    real middle = mean(v);
    return (v - middle) / sd(v);
  }
  real span(array[] int v) {
    return max(v) - min(v);
  }
}
data {
  int N;
  int J;
  array[N] int year;
  vector[N] x;
  array[N] int<lower=1, upper=J> g;
  vector[J] dose;
  matrix[N, 2] X;
  vector[N] first;
  vector[N] least;
  vector[N] last;
  vector[N] by_hand;
  vector[N] within;
  vector[N] own;
  vector[N] rotated;
  vector[N] local;
  vector[N] grouped;
  vector[N] lagged;
  vector[N] placed;
  vector[N] ranked;
  vector[N] series;
  array[N] real<lower=-pi(), upper=pi()> heading;
  array[N] real hour;
}
transformed data {
  vector[N] since = to_vector(year) - year[1];
  int start = min(year);
  array[N] int elapsed;
  real total = 0;
  real squares = 0;
  vector[J] sums = rep_vector(0, J);
  array[J] int counts = rep_array(0, J);
  for (n in 1 : N) {
    elapsed[n] = year[n] - start;
    total += x[n];
    sums[g[n]] += x[n];
    counts[g[n]] += 1;
  }
  total /= N;
  for (value in x) {
    squares += square(value - total);
  }
  vector[N] z = (x - total) / sqrt(squares / (size(x) - 1));
  vector[J] means = sums ./ to_vector(counts);
  vector[N] scaled = standardised(x) / span(year);
  matrix[N, 2] Q = qr_thin_Q(X) * sqrt(N - 1);
  matrix[2, 2] R = qr_thin_R(X) / sqrt(N - 1);
}
parameters {
  real a;
  real b;
  vector[J] u;
  real direction;
}
model {
  a ~ normal(0, 20);
  b ~ normal(0, 5);
  u ~ normal(0, 0.1);
  direction ~ normal(-1, 1);
  first ~ normal(a + b * since, 0.1);
  least ~ normal(a + b * to_vector(elapsed), 0.1);
  by_hand ~ normal(a + b * z, 0.1);
  within ~ normal(a + b * (x - means[g]), 0.1);
  own ~ normal(a + b * scaled, 0.1);
  rotated ~ normal(a + b * Q * R[ : , 2], 0.1);
  grouped ~ normal(a + u[g] + b * dose[g], 0.1);
  vector[N] t = to_vector(year);
  local ~ normal(a + b * (t - min(t)), 0.1);
  for (n in 1 : N) {
    if (x[n] < 100) {
      last[n] ~ normal(a + b * (year[n] - max(year)), 0.1);
    }
    placed[n] ~ normal(a + b * n, 0.1);
    ranked[n] ~ normal(a + b * rank(x, n), 0.1);
    heading[n] ~ von_mises(direction + b * x[n], 20);
    hour[n] * pi() / 12 ~ von_mises(direction + 1, 20);
  }
  lagged[2 : N] ~ normal(a + b * x[1 : N - 1], 0.1);
  series[2 : N] ~ normal(b * (series[1 : N - 1] + to_vector(year[2 : N]) - year[1]), 0.1);
}
