#include "conformance/subjects/symbolic_sizes.h"

#include <algorithm>

#include <re2/re2.h>

#include "absl/strings/numbers.h"

namespace assay {

void SymbolicSizes::add_sum(const Dimension& total, const std::vector<Dimension>& parts) {
  Equation equation{total.name};
  const auto add = [&](const Dimension& dim, int64_t factor) {
    (dim.size >= 0 ? equation.constant : equation.factors[dim.name]) += factor * (dim.size >= 0 ? dim.size : 1);
  };
  add(total, -1);
  for (const Dimension& part : parts) add(part, 1);
  std::erase_if(equation.factors, [](const auto& term) { return term.second == 0; });
  std::erase_if(equations_, [&](const Equation& other) { return total.size < 0 && other.total == total.name; });
  equations_.push_back(std::move(equation));
}

std::vector<std::string> SymbolicSizes::add_spelled_sum(const std::string& name, const std::set<std::string>& others) {
  // A minus sign needs a space before it, since "batch-size" is one name.
  static const RE2 kTerm(R"((\s*\+|\s+-)\s*(?:(\d{1,9})\s*\*\s*)?([A-Za-z_][\w.]*|\d{1,9}))");
  const std::string spelled = "+" + name;
  std::string_view rest = spelled;
  Equation equation{name, {{name, -1}}};
  std::vector<std::string> names;
  for (std::string sign, multiple, word; RE2::Consume(&rest, kTerm, &sign, &multiple, &word);) {
    const int64_t factor = (sign.back() == '-' ? -1 : 1) * (multiple.empty() ? 1 : std::stoll(multiple));
    if (int64_t number = 0; absl::SimpleAtoi(word, &number)) {
      if (__builtin_add_overflow(equation.constant, factor * number, &equation.constant)) return {};
    } else {
      equation.factors[word] += factor;
      names.push_back(word);
    }
  }
  const auto is_another = [&](const std::string& word) { return word != name && others.contains(word); };
  if (!rest.empty() || std::ranges::none_of(names, is_another)) return {};
  std::erase_if(equation.factors, [](const auto& term) { return term.second == 0; });
  equations_.push_back(std::move(equation));
  return names;
}

// If only one of its sizes is unknown.
bool SymbolicSizes::settle_one(const Equation& equation) {
  const auto is_unknown = [&](const auto& term) { return !knows(term.first); };
  if (std::ranges::count_if(equation.factors, is_unknown) != 1) return false;
  const auto& [name, factor] = *std::ranges::find_if(equation.factors, is_unknown);
  __int128 sum = equation.constant;
  std::string known;
  for (const auto& [other, multiple] : equation.factors) {
    if (other == name) continue;
    sum += static_cast<__int128>(multiple) * sizes_.at(other);
    known += text(known.empty() ? " where " : " and ", "'", other, "' is ", sizes_.at(other));
  }
  const __int128 size = -sum / factor;
  require(sum % factor == 0 && size >= 0 && size <= INT64_MAX, "no size of dimension '", name, "' fits", known,
          ": give it with --dim \"", name, "=SIZE\", or change the others");
  sizes_[name] = static_cast<int64_t>(size);
  return true;
}

SymbolicSizes::Solution SymbolicSizes::solve(const std::vector<std::string>& names) {
  const auto settle_all = [&] {
    while (std::ranges::any_of(equations_, [&](const Equation& equation) { return settle_one(equation); })) continue;
  };
  settle_all();
  std::vector<std::string> guessed;
  // The parts come before the totals.
  for (const bool totals_too : {false, true}) {
    for (const std::string& name : names) {
      if (knows(name) || (!totals_too && std::ranges::count(equations_, name, &Equation::total) > 0)) continue;
      sizes_[name] = 1;
      guessed.push_back(name);
      settle_all();
    }
  }
  return {sizes_, std::move(guessed)};
}

}  // namespace assay
