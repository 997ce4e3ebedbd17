#include "manifests/readers/reasons.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "support/wording.h"

namespace assay {
namespace {

bool is_banner_rule(const Line& line) {
  return line.text.size() > 3 && line.comment.find_first_not_of("#/-=* ") == std::string_view::npos;
}

bool is_commented_out_entry(std::string_view comment) {
  static const LazyRE2 kEntry = {R"(["'][^ ]*["'],?.*|[\w./*]*_[\w./*]*|[\w.]*(?:clude|xfail)\(.*)"};
  return RE2::FullMatch(comment, *kEntry);
}

}  // namespace

bool is_heading(const Line& line) {
  return line.code.empty() && !line.comment.empty() && !is_banner_rule(line) && !is_commented_out_entry(line.comment);
}

size_t file_header_length(const std::vector<Line>& lines) {
  static const LazyRE2 kAboutFile = {R"((?i)^!|copyright|SPDX|licen[cs]e|auto.?generated|do not edit)", RE2::Latin1};
  const auto end =
      std::ranges::find_if(lines, [](const Line& line) { return !line.code.empty() || line.text.empty(); });
  const auto is_about_file = [](const Line& line) { return RE2::PartialMatch(line.comment, *kAboutFile); };
  return std::any_of(lines.begin(), end, is_about_file) ? end - lines.begin() : 0;
}

std::string_view ditto_in(std::string_view comment) {
  static const LazyRE2 kDitto = {R"((?i)^(-* *(?:same as above|ditto)\b(?: *-+)?))", RE2::Latin1};
  std::string_view ditto;
  RE2::PartialMatch(comment, *kDitto, &ditto);
  return ditto;
}

std::vector<std::string> reasons_by_line(const std::vector<Line>& lines) {
  std::vector<std::string> reasons(lines.size() + 2);
  std::string heading;
  bool heading_is_open = false;
  std::string above;
  for (const Line& line : lines | std::views::drop(file_header_length(lines))) {
    if (!line.code.empty()) {
      if (line.code.ends_with(':') && !heading_is_open) heading.clear();
      heading_is_open = false;
      if (line.code.ends_with('[') || line.code.ends_with('{') || line.code.starts_with(']')) heading.clear();
    } else if (line.text.empty()) {
      heading.clear();
    } else if (is_banner_rule(line)) {
      heading_is_open = false;
    } else if (is_heading(line)) {
      if (!heading_is_open) heading.clear();
      if (heading.size() < kLongestReason) absl::StrAppend(&heading, heading.empty() ? "" : " ", line.comment);
      heading_is_open = true;
    }
    std::string& reason = reasons[line.number];
    reason = shortened(line.code.empty() || line.comment.empty() ? heading : line.comment, kLongestReason);
    if (line.code.empty()) continue;
    const std::string_view ditto = ditto_in(line.comment);
    if (ditto.empty()) above = reason;
    if (!ditto.empty() && !above.empty())
      reason = shortened(absl::StrCat(above, line.comment.substr(ditto.size())), kLongestReason);
  }
  return reasons;
}

void set_reason(Entry& entry, std::string_view reason) {
  static const LazyRE2 kLink = {R"((https?://[^\s)>"]*[\w/]))"};
  entry.reason = absl::StripSuffix(as_typed(reason), ":");
  RE2::PartialMatch(entry.reason, *kLink, &entry.issue);
}

std::string platform_in_prose(std::string_view prose) {
  static const LazyRE2 kPlatform = {
      R"((?i)\b(mac ?os|osx|windows|win32|android|ios|arm(?:64)?|aarch64|ia32|32.?bit)\b)"};
  std::string platform;
  RE2::PartialMatch(prose, *kPlatform, &platform);
  return platform;
}

EntryStatus status_from_prose(std::string_view prose) {
  static const LazyRE2 kTemporary = {"(?i)temporar|flaky|sporadic"};
  static const LazyRE2 kLacking = {
      "(?i)unsupp|unimplement|(not|n't|n’t|no|never)[ _]+(yet |be |currently |fully )*(supp|implement|allow)|"
      "no kernel|can.t create layer|missing (kernel|op|support)|removed op|cannot cast ngraph node|only .* "
      "supported|supports .* only"};
  const bool lacking = RE2::PartialMatch(prose, *kLacking) && !RE2::PartialMatch(prose, *kTemporary);
  return lacking ? EntryStatus::kUnsupported : EntryStatus::kDisabled;
}

}  // namespace assay
