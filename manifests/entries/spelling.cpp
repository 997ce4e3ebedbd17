#include "manifests/entries/spelling.h"

#include <algorithm>
#include <numeric>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace assay {

size_t edit_distance(std::string_view left, std::string_view right, size_t limit) {
  const auto [left_rest, right_rest] = std::ranges::mismatch(left, right);
  left = {left_rest, left.end()};
  right = {right_rest, right.end()};
  if (left.size() > right.size() + limit || right.size() > left.size() + limit) return limit + 1;

  absl::InlinedVector<size_t, 128> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    size_t diagonal = row[0]++;
    size_t least = row[0];
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substituted = diagonal + (letter != right[j - 1]);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
      least = std::min(least, row[j]);
    }
    if (least > limit) return least;
  }
  return row.back();
}

std::string unknown_word(std::string_view kind, std::string_view word, const std::vector<std::string>& choices) {
  const std::string lower = absl::AsciiStrToLower(word);
  size_t least = std::max<size_t>(2, word.size() / 3) + 1;
  std::string advice = absl::StrCat("expected one of ", absl::StrJoin(choices, ", "));
  for (const std::string& choice : choices) {
    if (const size_t distance = edit_distance(lower, choice, least); distance < least) {
      least = distance;
      advice = absl::StrCat("did you mean '", choice, "'?");
    }
  }
  return absl::StrCat("unknown ", kind, " '", word, "'; ", advice);
}

}  // namespace assay
