#include "reference_ops/generators/draw_tests.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/base/error.h"
#include "reference_ops/primitives/functions/elementary.h"

namespace assay::draw_tests {
namespace {

// Hoeffding's first inequality: if n independent events have a mean probability of at most p, a share q > p of them
// or more come about with a probability of at most exp(-n D), where D is the relative entropy of q to p.
bool is_too_many(double met, double tried, double chance, double tests) {
  const double share = met / tried;
  if (!(share > chance)) return false;
  if (chance <= 0) return true;
  const double of_rest = share < 1 ? (1 - share) * (math::log1p(-share) - math::log1p(-chance)) : 0;
  return tried * (share * math::log(share / chance) + of_rest) > math::log(tests / kFalseAlarm);
}

// Neither of two independent draws is the greater more than half of the time.
std::optional<std::string> order_fault(const std::vector<double>& draws) {
  double rises = 0, falls = 0;
  for (size_t i = 1; i < draws.size(); i += 2) {
    rises += draws[i] > draws[i - 1] ? 1 : 0;
    falls += draws[i] < draws[i - 1] ? 1 : 0;
  }
  if (!Tally{(rises + falls) / 2, rises, rises + falls}.is_unlikely(0, 1)) return std::nullopt;
  return text("the draws are not independent: among neighbouring pairs, ", rises, " increase and ", falls, " decrease");
}

// Some m of n draws are equal with a probability of at most C(n, m) p^(m - 1), if no value is likelier than p.
std::optional<std::string> repetition_fault(const std::vector<double>& sorted, const Distribution& distribution) {
  size_t most = 0;
  double value = 0;
  for (size_t first = 0, i = 0; i < sorted.size(); ++i) {
    if (sorted[i] != sorted[first]) first = i;
    if (i - first + 1 > most) std::tie(most, value) = std::pair(i - first + 1, sorted[i]);
  }
  const double likeliest = 2 * (distribution.peak_density * distribution.displacement + distribution.slack);
  double log_chance = (most - 1.0) * math::log(likeliest);
  for (size_t i = 0; i < most; ++i) log_chance += math::log((sorted.size() - i) / (i + 1.0));
  if (!(log_chance < math::log(kFalseAlarm))) return std::nullopt;
  return text(most, " of ", sorted.size(), " draws are ", value);
}

// The draws up to each one in sorted order are a count of events, and so are those from it on.
std::optional<std::string> distribution_fault(const std::vector<double>& sorted, const Distribution& distribution) {
  const auto count = static_cast<double>(sorted.size());
  for (size_t i = 0; i < sorted.size(); ++i) {
    const double below = distribution.cumulative(sorted[i] + distribution.displacement);
    const double above = 1 - distribution.cumulative(sorted[i] - distribution.displacement);
    if (is_too_many(i + 1.0, count, below + distribution.slack, 2 * count))
      return text("too many draws are at most ", sorted[i], ": ", Tally{below * count, i + 1.0, count}.summary());
    if (is_too_many(count - i, count, above + distribution.slack, 2 * count))
      return text("too many draws are at least ", sorted[i], ": ", Tally{above * count, count - i, count}.summary());
  }
  return std::nullopt;
}

}  // namespace

bool Tally::is_unlikely(double slack, double tests) const {
  return tried > 0 && (is_too_many(met, tried, expected / tried + slack, 2 * tests) ||
                       is_too_many(tried - met, tried, 1 - expected / tried + slack, 2 * tests));
}

std::string Tally::summary() const {
  return text(std::llround(met), " of ", std::llround(tried), ", where about ", std::llround(expected),
              " are expected");
}

std::optional<std::string> fault_of_draws(std::vector<double> draws, const Distribution& distribution) {
  for (size_t i = 0; i < draws.size(); ++i) {
    if (draws[i] >= distribution.least && draws[i] <= distribution.greatest) continue;
    return text("draw ", i, " is ", draws[i], ", not between ", distribution.least, " and ", distribution.greatest);
  }
  if (std::optional<std::string> fault = order_fault(draws)) return fault;
  std::ranges::sort(draws);
  if (std::optional<std::string> fault = repetition_fault(draws, distribution)) return fault;
  return distribution_fault(draws, distribution);
}

}  // namespace assay::draw_tests
