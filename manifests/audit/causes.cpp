#include "manifests/audit/causes.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "manifests/audit/feature_cover.h"

namespace assay {
namespace {

std::string commonest_message(const std::vector<TestRecord>& records, const std::vector<size_t>& tests) {
  absl::flat_hash_map<std::string, size_t> counts;
  std::string_view commonest;
  size_t most = 0;
  for (const size_t index : tests) {
    if (records[index].message.empty()) continue;
    if (const size_t count = ++counts[message_shape(records[index].message)]; count > most) {
      most = count;
      commonest = records[index].message;
    }
  }
  return std::string(commonest);
}

}  // namespace

std::string_view to_string(Evidence evidence) {
  constexpr std::array<std::string_view, 4> kNames = {"variant", "features", "operator", "message"};
  return kNames[static_cast<size_t>(evidence)];
}

std::string message_shape(std::string_view message) {
  message = message.substr(0, std::min<size_t>(message.find('\n'), 300));
  std::string shape;
  for (size_t i = 0; i < message.size(); ++i) {
    const bool starts_word = i == 0 || !absl::ascii_isalnum(message[i - 1]);
    const bool is_quote = starts_word && (message[i] == '\'' || message[i] == '"');
    if (const size_t closing = is_quote ? message.find(message[i], i + 1) : i;
        closing != i && closing < message.size()) {
      shape += "'_'";
      i = closing;
    } else if (starts_word && absl::ascii_isdigit(message[i])) {
      if (shape.ends_with('-')) shape.pop_back();
      shape += 'N';
      i = std::min(message.find_first_not_of("0123456789.e+-", i), message.size()) - 1;
    } else {
      shape += message[i];
    }
  }
  return shape;
}

std::vector<Cause> group_failures(const std::vector<TestRecord>& records) {
  std::vector<Cause> causes = causes_by_features(records);
  std::vector<bool> is_grouped(records.size());
  for (Cause& cause : causes) {
    std::ranges::sort(cause.tests);
    for (const size_t index : cause.tests) is_grouped[index] = true;
  }

  std::map<std::pair<Evidence, std::string>, size_t> by_title;
  for (size_t index = 0; index < records.size(); ++index) {
    const TestRecord& record = records[index];
    if (!record.failed() || is_grouped[index]) continue;
    const Evidence evidence = record.cause.empty() ? Evidence::kMessage : Evidence::kVariant;
    std::string title = record.cause.empty() ? message_shape(record.message) : record.cause;
    if (title.empty()) title = to_string(*record.outcome);
    const auto [found, is_new] = by_title.try_emplace({evidence, title}, causes.size());
    if (is_new) causes.push_back({title, evidence});
    causes[found->second].tests.push_back(index);
    ++causes[found->second].unlocks;
  }

  for (Cause& cause : causes) cause.message = commonest_message(records, cause.tests);
  std::ranges::sort(causes, [](const Cause& a, const Cause& b) {
    return std::forward_as_tuple(b.unlocks, b.tests.size(), a.title) <
           std::forward_as_tuple(a.unlocks, a.tests.size(), b.title);
  });
  return causes;
}

}  // namespace assay
