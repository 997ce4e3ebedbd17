#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "manifests/entries/outcome.h"

namespace assay {

struct Dialect;

// Bytes [begin, end) of Manifest::text.
struct Span {
  size_t begin = 0;
  size_t end = 0;

  bool empty() const { return begin == end; }
};

enum class Syntax {
  kExact,
  kGlob,         // `*`, `?` and `[ab]`, against the whole name
  kRegexSearch,  // anywhere in the name, in the syntax of Python's `re`
  kRegexWhole,
};

// The spelling of a test that a dialect's patterns are compared with.
enum class NameForm {
  kPlain,       // test_abs
  kDevice,      // test_abs_cpu
  kNgraph,      // abs, less GoogleTest's DISABLED_ prefix and /parameter suffix
  kGoogleTest,  // Group.test_abs
  kBare,        // kPlain, kDevice, and each after its class: test_abs_cpu, Class.test_abs
  kQualified,   // the same, after any tail of a dotted group: test_conv.Class.test_abs
  kNodeId,      // the same, less the parameters too, and the classes and modules that hold the test
};

struct Pattern {
  std::string text;  // empty in a rule
  Syntax syntax = Syntax::kExact;
  NameForm form = NameForm::kPlain;
};

struct OpsetRange {
  int first = 0;
  int last = 0;
};
std::string to_string(OpsetRange range);  // "13", "7-12", ">=18"

// A test must have one item of each list that is not empty.
struct Rule {
  std::vector<std::string> ops;
  std::vector<std::string> types;
  std::vector<OpsetRange> opsets;

  bool empty() const { return ops.empty() && types.empty() && opsets.empty(); }
};

// Where an entry holds. The run must have one item of each list that is not empty.
struct Conditions {
  std::vector<std::string> backends;  // compared with the backend and with each provider
  std::vector<std::string> systems;
  std::string fixture;      // nGraph's whole qualifier, "IE_CPU/FlattenTest", for tests that carry their own
  std::string unevaluated;  // a condition in source code: taken to hold, but never proof that an entry is stale
};

enum class EntryStatus { kUnsupported, kDisabled, kAllowed, kTolerance };
std::string_view to_string(EntryStatus status);

// One name, pattern or rule of a list, whatever its dialect.
struct Entry {
  int line = 0;
  std::string text;     // as the file spells it, without quotes
  std::string section;  // the key, heading or call that it stands under
  Pattern pattern;
  Rule rule;
  Conditions when;

  EntryStatus status = EntryStatus::kDisabled;
  std::string reason;
  std::string issue;
  std::string expires;          // YYYY-MM-DD
  std::vector<Outcome> expect;  // empty: any failure
  std::string message;          // a regex
  bool run = true;
  std::optional<double> rtol;
  std::optional<double> atol;

  Span item;      // what goes when the entry is removed; empty where it cannot be edited safely
  Span name;      // the part of `item` that spells the pattern
  int list = -1;  // index into Manifest::lists; -1 for an entry that has its lines to itself

  bool is_rule() const { return pattern.text.empty() && !rule.empty(); }
  bool has_expired(std::string_view today) const { return !expires.empty() && expires < today; }
  bool excuses_failure() const { return status == EntryStatus::kUnsupported || status == EntryStatus::kDisabled; }
};

// Entries that stand between separators, or that share a parent.
struct ItemList {
  char separator = 0;
  std::vector<Span> items;      // ascending, with those that are no entry
  Span owner;                   // goes with the last item, where the list may not be empty
  std::string_view filler;      // or else this takes the last item's place
  bool lacks_brackets = false;  // one YAML value that stands for a list
};

// A line that a reader could not interpret.
struct Problem {
  int line = 0;
  std::string text;
  std::string cause;
};

struct Manifest {
  std::string file;
  const Dialect* dialect = nullptr;
  bool has_byte_order_mark = false;
  std::string text;  // without the mark

  std::vector<Entry> entries;
  size_t entry_bytes = 0;  // the memory that they take
  std::vector<ItemList> lists;
  std::vector<Problem> problems;
  bool is_allow_list = false;  // a test that no entry names is unsupported
  std::optional<double> default_rtol;
  std::optional<double> default_atol;

  std::string_view at(Span span) const { return std::string_view(text).substr(span.begin, span.end - span.begin); }
};

// Each of the manifest's problems as "file:line: cause".
std::vector<std::string> describe_problems(const Manifest& manifest);

}  // namespace assay
