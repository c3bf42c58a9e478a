  // Each step's share of a monotonic effect. A piece is the part that it takes of what the steps before it left.
  vector step_shares(vector pieces, array[] int steps) {
    vector[sum(steps)] shares;
    int before = 0;
    for (l in 1:size(steps)) {
      real left = 1;
      for (k in (before + 1):(before + steps[l] - 1)) {
        shares[k] = left * pieces[k - l + 1];
        left *= 1 - pieces[k - l + 1];
      }
      before += steps[l];
      shares[before] = left;
    }
    return shares;
  }

  // How far each level lies from where equal steps of 1 would put it.
  vector departures(vector shares, array[] int steps) {
    vector[sum(steps) + size(steps)] found = rep_vector(0, sum(steps) + size(steps));
    int before = 0;
    for (l in 1:size(steps)) {
      for (k in (before + 1):(before + steps[l])) found[k + l] = found[k + l - 1] + steps[l] * shares[k] - 1;
      before += steps[l];
    }
    return found;
  }
