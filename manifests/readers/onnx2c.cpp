// onnx2c's test/CMakeLists.txt: an allow list of calls. A commented-out call is a disabled test.

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"
#include "re2/re2.h"
#include "support/wording.h"

namespace assay {
namespace {

class CmakeCallReader {
 public:
  explicit CmakeCallReader(Manifest& manifest) : manifest_(manifest) {}

  void read(const Line& line) {
    static const LazyRE2 kDefinition = {R"((?i)^(end)?(?:function|macro)\s*\()"};
    static const LazyRE2 kTestCall = {R"((?i)^[#\s]*(?:ONNX_backend_\w+|local_node_test|ONNX_?type_test\w*)\s*\()"};
    if (std::string_view end; RE2::PartialMatch(line.code, *kDefinition, &end)) in_definition_ = end.empty();
    if (line.text.starts_with("#[[")) in_bracket_comment_ = true;
    if (!in_definition_ && RE2::PartialMatch(line.text, *kTestCall)) {
      read_call(line);
    } else if (line.text.starts_with('#')) {
      if (!heading_is_open_) heading_.clear();
      if (!in_bracket_comment_ && heading_.size() < kLongestReason) absl::StrAppend(&heading_, " ", line.comment);
      heading_is_open_ = true;
    } else {
      heading_.clear();
    }
    if (line.text.find("]]") != std::string_view::npos) in_bracket_comment_ = false;
  }

 private:
  void read_call(const Line& line) {
    static const LazyRE2 kCall = {
        R"re((?i)^([# \t]*)((?:ONNX_backend|local)_\w+)[ \t]*\(\s*"?([\w.-]+)"?(?:\s+"?([^\s()"]+)"?)?\s*\))re"};
    const size_t begin = span_of(manifest_, line.text).begin;
    const std::string_view from_here = std::string_view(manifest_.text).substr(begin);
    std::string_view rest = from_here;
    std::string_view hashes, function, name, accuracy;
    double atol = 0;
    heading_is_open_ = false;
    if (!RE2::Consume(&rest, *kCall, &hashes, &function, &name, &accuracy) ||
        (!accuracy.empty() && !(absl::SimpleAtod(accuracy, &atol) && std::isfinite(atol) && atol >= 0))) {
      add_problem(manifest_, line.number, line.text,
                  "not applied: only a call with a name, and perhaps an accuracy, is read");
      heading_.clear();
      return;
    }
    const bool is_active = hashes.empty() && !in_bracket_comment_;
    Entry entry = entry_at(manifest_, line.number, name);
    entry.pattern.text = absl::StrCat("test_", name);
    entry.section = absl::AsciiStrToLower(function);
    entry.status = is_active ? EntryStatus::kAllowed : EntryStatus::kDisabled;
    entry.item = in_bracket_comment_ ? Span{} : Span{begin, begin + from_here.size() - rest.size()};
    if (!accuracy.empty()) entry.atol = atol;
    const std::string_view remark = trim(rest.substr(0, next_line(rest, 0)));
    set_reason(entry, shortened(remark.empty() ? heading_ : remark.substr(remark.starts_with('#')), kLongestReason));
    add_entry(manifest_, std::move(entry));
    // These files have few blank lines, so a comment reaches no further than the next call that runs.
    if (is_active) heading_.clear();
  }

  Manifest& manifest_;
  bool in_definition_ = false;
  bool in_bracket_comment_ = false;
  bool heading_is_open_ = false;
  std::string heading_;
};

void read_onnx2c_list(Manifest& manifest) {
  manifest.is_allow_list = true;
  CmakeCallReader reader(manifest);
  for (const Line& line : split_lines(manifest.text)) reader.read(line);
}

bool recognises_onnx2c(const Manifest& manifest) {
  return contains_match(manifest.text, R"((?i)^[# \t]*(ONNX_backend_\w*test\w*|local_node_test)[ \t]*\()");
}

std::string promote_in_onnx2c(const Entry&, std::string_view item) {
  return std::string(item.substr(item.find_first_not_of("# \t")));
}

}  // namespace

const Dialect kOnnx2cDialect = {
    .name = "onnx2c", .recognises = recognises_onnx2c, .read = read_onnx2c_list, .promote = promote_in_onnx2c};

}  // namespace assay
