#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

// Tests of independent random draws. Each rests on an inequality that holds for any number of draws, and fails correct
// ones with a probability of at most `kFalseAlarm`. No node is given more than four tests.
namespace assay::draw_tests {

inline constexpr double kFalseAlarm = 2e-10;

// Independent events, which need not be equally likely.
struct Tally {
  void add(double chance, double times_met, double times_tried = 1) {
    expected += chance * times_tried;
    met += times_met;
    tried += times_tried;
  }

  // Whether the count is too far from its expectation, for one of `tests` tallies that share a false-alarm rate. Each
  // event's true probability may be off by `slack`.
  bool is_unlikely(double slack, double tests) const;
  // Such as "3 of 400, where about 200 are expected".
  std::string summary() const;

  double expected = 0, met = 0, tried = 0;
};

// A continuous distribution, as a backend of limited precision draws from it.
struct Distribution {
  std::function<double(double)> cumulative;
  double least, greatest;  // of the draws that can be admitted
  double displacement;     // how far rounding may move a draw
  double slack;            // how far a coarse generator may move a probability
  double peak_density;
};

// Tests the range, the distribution function, repeated values and the order. Says what is wrong.
std::optional<std::string> fault_of_draws(std::vector<double> draws, const Distribution& distribution);

}  // namespace assay::draw_tests
