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
  const auto [known, is_new] = regex_numbers_.try_emplace(to_regex(pattern), -1);
  // The readers have reported each pattern that does not compile.
  if (is_new && regexes_.Add(known->first, RE2::Quiet, &known->second) == RE2::NoError) regex_ids_.emplace_back();
  if (known->second >= 0) regex_ids_[known->second].push_back(id);
}

void PatternSet::compile() {
  if (regex_ids_.empty()) return;
  std::vector<std::string> pieces;
  regexes_.Compile(&pieces);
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
  if (regex_ids_.empty()) return;
  std::vector<int> candidates;
  if (std::ranges::all_of(name, absl::ascii_isascii)) {
    regexes_.AllPotentials(pieces_in(name), &candidates);
  } else {  // RE2 gives the pieces in Unicode's lower case, which ours is not.
    candidates.resize(regex_ids_.size());
    std::iota(candidates.begin(), candidates.end(), 0);
  }
  for (const int number : candidates) {
    if (RE2::PartialMatch(name, regexes_.GetRE2(number))) {
      ids.insert(ids.end(), regex_ids_[number].begin(), regex_ids_[number].end());
    }
  }
}

}  // namespace assay
