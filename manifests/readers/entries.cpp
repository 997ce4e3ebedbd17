#include "manifests/readers/entries.h"

#include "absl/strings/str_cat.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/lines.h"
#include "support/wording.h"

namespace assay {
namespace {

constexpr size_t kLongestQuote = 500;
// Each name holds a copy of what it shares with others, so a small file could fill the memory.
constexpr size_t kMostEntryMebibytes = 512;

size_t bytes_of(const Entry& entry) {
  size_t bytes = sizeof(entry) + entry.rule.opsets.size() * sizeof(OpsetRange) + entry.expect.size() * sizeof(Outcome);
  for (const std::string* text : {&entry.text, &entry.section, &entry.reason, &entry.issue, &entry.message})
    bytes += text->size();
  for (const auto* list : {&entry.rule.ops, &entry.rule.types, &entry.when.backends, &entry.when.systems}) {
    for (const std::string& item : *list) bytes += sizeof(std::string) + item.size();
  }
  return bytes;
}

}  // namespace

Entry entry_at(const Manifest& manifest, int line, std::string_view part) {
  const Span span = span_of(manifest, part);
  return {.line = line, .text = std::string(part), .pattern = {std::string(part)}, .item = span, .name = span};
}

void add_entry(Manifest& manifest, Entry entry) {
  std::string fault = entry.text.empty() ? "the pattern is empty" : pattern_fault(entry.pattern);
  if (!fault.empty()) return add_problem(manifest, entry.line, entry.text, std::move(fault));
  manifest.entry_bytes += bytes_of(entry);
  if (manifest.entry_bytes > kMostEntryMebibytes << 20) {
    throw ReadError(entry.line, absl::StrCat("the entries up to here take more than ", kMostEntryMebibytes,
                                             " MiB, which is the limit for one list"));
  }
  manifest.entries.push_back(std::move(entry));
}

void add_problem(Manifest& manifest, int line, std::string_view text, std::string cause) {
  manifest.problems.push_back({line, shortened(text, kLongestQuote), std::move(cause)});
}

}  // namespace assay
