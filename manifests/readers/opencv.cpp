// OpenCV's *_denylist.inl.hpp: the inside of a C++ initializer list, with an exact name in each string.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"
#include "re2/re2.h"
#include "support/wording.h"

namespace assay {
namespace {

// The file's name says for which of OpenCV's backends or targets it is. The rest hold on the default one.
std::vector<std::string> targets_of(const Manifest& manifest) {
  static const LazyRE2 kTarget = {R"((?i)filter_+(?:opencv_)?(cuda|halide|vulkan|ocl|classic|ort)(_fp16)?\w*\.[^/]*$)"};
  std::string target, precision;
  if (!RE2::PartialMatch(manifest.file, *kTarget, &target, &precision)) return {};
  return {target + precision};
}

class InitializerReader {
 public:
  explicit InitializerReader(Manifest& manifest)
      : manifest_(manifest),
        lines_(split_lines(manifest.text, "//")),
        reasons_(reasons_by_line(lines_)),
        branches_{{.backends = targets_of(manifest)}} {
    manifest_.lists.push_back({.separator = ','});
  }

  void read() {
    for (const Line& line : lines_) {
      if (line.code.starts_with('#') && !in_comment_) {
        read_directive(line);
      } else {
        read_names(line);
      }
    }
    if (in_comment_) throw ReadError(comment_line_, "a /* comment is not closed");
  }

 private:
  void read_directive(const Line& line) {
    static const LazyRE2 kDirective = {R"(#\s*(if|el|endif))"};
    static const LazyRE2 kWindows = {R"(#\s*if(def\s+|\s+defined[\s(]*|\s+)_WIN32\)?)"};
    std::string_view rest = line.code, keyword;
    if (!RE2::Consume(&rest, *kDirective, &keyword) || (keyword != "if" && branches_.size() == 1))
      return add_problem(manifest_, line.number, line.text, "not a name in quotes, or part of an #if");
    if (keyword != "if") branches_.pop_back();
    if (keyword == "endif") return;
    Conditions when = branches_.back();
    if (RE2::FullMatch(line.code, *kWindows)) {
      when.systems = {"windows"};
    } else {
      when.unevaluated = absl::StrCat("it is conditional on `", shortened(line.code, 200), "`");
    }
    branches_.push_back(std::move(when));
  }

  void read_names(const Line& line) {
    static const LazyRE2 kString = {R"re(("([^"\\]*)"))re", RE2::Latin1};
    for (std::string_view rest = line.text, quoted, name; skip_comments(line, rest);) {
      if (rest[0] == ',') {
        rest.remove_prefix(1);
        lacks_comma_ = false;
      } else if (RE2::Consume(&rest, *kString, &quoted, &name)) {
        add_name(line, quoted, name, rest);
      } else {
        return add_problem(manifest_, line.number, line.text, "not a name in quotes");
      }
    }
  }

  // False where nothing else is left on the line.
  bool skip_comments(const Line& line, std::string_view& rest) {
    for (rest = trim(rest); in_comment_ || rest.starts_with("/*"); rest = trim(rest)) {
      const size_t end = rest.find("*/", in_comment_ ? 0 : 2);
      if (!in_comment_) comment_line_ = line.number;
      in_comment_ = end == std::string_view::npos;
      if (in_comment_) return false;
      rest.remove_prefix(end + 2);
    }
    return !rest.empty() && !rest.starts_with("//");
  }

  void add_name(const Line& line, std::string_view quoted, std::string_view name, std::string_view rest) {
    static const LazyRE2 kRemark = {R"(^[,\s]*/\*(.*?)\*/)", RE2::Latin1};
    if (lacks_comma_)
      throw ReadError(line.number, absl::StrCat("a comma is missing before ", shortened(quoted, 200),
                                                ", so C++ would join two names"));
    lacks_comma_ = true;
    Entry entry = entry_at(manifest_, line.number, name);
    entry.item = span_of(manifest_, quoted);
    entry.list = 0;
    manifest_.lists[0].items.push_back(entry.item);
    if (has_wildcard(name)) return add_problem(manifest_, line.number, name, "OpenCV's lists have no wildcards");
    entry.when = branches_.back();
    std::string_view reason = reasons_[line.number];
    RE2::PartialMatch(rest.substr(0, kLongestReason), *kRemark, &reason);
    set_reason(entry, reason);
    entry.status = status_from_prose(entry.reason);
    add_entry(manifest_, std::move(entry));
  }

  Manifest& manifest_;
  std::vector<Line> lines_;
  std::vector<std::string> reasons_;
  std::vector<Conditions> branches_;  // of the #if lines that are open, after those of the whole file
  bool in_comment_ = false;
  int comment_line_ = 0;
  bool lacks_comma_ = false;
};

void read_opencv_list(Manifest& manifest) { InitializerReader(manifest).read(); }

// Under another name: the first line of code is a quoted name and a comma, with no bracket before it.
bool recognises_opencv(const Manifest& manifest) {
  if (contains_match(manifest.file, R"((?i)denylist[^/]*\.(inl|hpp)$)")) return true;
  static const LazyRE2 kName = {R"("test_[^"]*"[\s\x{A0}]*,.*)"};
  const std::vector<Line> lines = split_lines(manifest.text, "//");
  const auto first = std::ranges::find_if(lines, [](const Line& line) {
    return !line.code.empty() && !line.code.starts_with("#if") && !line.code.starts_with("/*") &&
           !line.code.starts_with('*');
  });
  return first != lines.end() && RE2::FullMatch(first->code, *kName);
}

}  // namespace

const Dialect kOpenCvDialect = {
    .name = "opencv", .recognises = recognises_opencv, .read = read_opencv_list, .comment_marker = "//"};

}  // namespace assay
