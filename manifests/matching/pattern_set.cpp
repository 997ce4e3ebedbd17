#include "manifests/matching/pattern_set.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "manifests/entries/patterns.h"

namespace assay {
namespace {

int64_t edge(int node, char letter) { return node * int64_t{256} + static_cast<unsigned char>(letter); }

}  // namespace

void PatternSet::add(const Pattern& pattern, int id) {
  if (pattern.syntax == Syntax::kExact) {
    exact_[pattern.text].push_back(id);
    return;
  }
  const auto [known, is_new] = regex_numbers_.try_emplace(to_regex(pattern), regexes_.size());
  if (is_new) {
    regexes_.emplace_back(known->first);
    regex_ids_.emplace_back();
    int unused = 0;
    (filter_.Add(known->first, RE2::Quiet, &unused) == RE2::NoError ? filtered_ : unfiltered_).push_back(known->second);
  }
  regex_ids_[known->second].push_back(id);
}

void PatternSet::compile() {
  if (filtered_.empty()) return;
  std::vector<std::string> pieces;
  filter_.Compile(&pieces);
  for (int piece = 0; piece < pieces.size(); ++piece) {
    int node = 0;
    for (const char letter : pieces[piece]) {
      const auto [found, is_new] = edges_.try_emplace(edge(node, letter), piece_at_node_.size());
      if (is_new) piece_at_node_.push_back(-1);
      node = found->second;
    }
    piece_at_node_[node] = piece;
  }
}

std::vector<int> PatternSet::pieces_in(const std::string& name) const {
  std::vector<int> pieces;
  for (size_t start = 0; start < name.size(); ++start) {
    int node = 0;
    for (size_t i = start; i < name.size(); ++i) {
      const auto found = edges_.find(edge(node, absl::ascii_tolower(name[i])));
      if (found == edges_.end()) break;
      node = found->second;
      if (piece_at_node_[node] >= 0) pieces.push_back(piece_at_node_[node]);
    }
  }
  return pieces;
}

void PatternSet::append_matches(const std::string& name, std::vector<int>& ids) const {
  if (const auto found = exact_.find(name); found != exact_.end()) {
    ids.insert(ids.end(), found->second.begin(), found->second.end());
  }
  std::vector<int> candidates;
  if (std::ranges::all_of(name, absl::ascii_isascii)) {
    if (!filtered_.empty()) filter_.AllPotentials(pieces_in(name), &candidates);
    for (int& number : candidates) number = filtered_[number];
    candidates.insert(candidates.end(), unfiltered_.begin(), unfiltered_.end());
  } else {  // RE2 gives the pieces in Unicode's lower case, which ours is not.
    candidates.resize(regexes_.size());
    std::iota(candidates.begin(), candidates.end(), 0);
  }
  for (const int number : candidates) {
    const std::vector<int>& own = regex_ids_[number];
    try {
      if (regexes_[number].is_found_in(name)) ids.insert(ids.end(), own.begin(), own.end());
    } catch (MatchLimitError& error) {
      error.entry = own.front();
      throw;
    }
  }
}

}  // namespace assay
