#include "support/own_files.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "support/digest.h"
#include "support/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr size_t kOpeningSize = 1 << 16;
constexpr std::string_view kSignature = "# Written by assay, which replaces this file only while it is unedited: ";

struct Report {
  const char* name;
  const char* opening;
};

// A glob and a regular expression. Keep the openings of earlier releases.
constexpr Report kReports[] = {
    {"*.json", R"(\{\n(?: .*\n)*? "assay_version": ")"},
    {"journal.jsonl", R"re(\{"format":\d+,"(?:results|run)":)re"},
    {"report.json", R"(\{\n "date": ".*",\n "failed": \[)"},
    {"site.json", R"(\{\n "backends": \[\n  \{\n(?:   .*\n)*?   "failures": \[)"},
    {"suite_diff.json", R"(\{\n "added": \[(?:\n  ".*)*\s*(?:\],\n "changed": \[|$))"},
    {"trend.json", R"(\[\n \{\n  "date": ".*",\n  "failed": \d+,\n)"},
    {"triage.json", R"(\{\n "format": \d+,\n "file": .*\n "dialect": )"},
    {"junit.xml",
     R"(<\?xml version="1.0"\?>\n<testsuites tests="\d+" failures="\d+" errors="\d+" (?:skipped|time)="[\d.]+">\n)"
     R"( <testsuite name="[^"]*" timestamp="[^"]*" tests=)"},
    {"index.html", R"(<!doctype html>\n(?s:.*)</head>\n<body>\n<header class="\w+">\n<p class="subject">)"},
    {"summary.md", R"(# (?:PASS: \d|FAIL: |UNJUDGED: ).*\n\n.*, .*\n)"},
    {"summary.md", R"(# (?:PASS|FAIL|UNJUDGED): .*\n\n## Backends \(\d+\)\n)"},
    {"summary.md", R"(# .* among \d+ entries(?:; .*)?\n\n)"},
    {"support.md", R"(# Operator support: .*\n\nMeasured by onnx-assay\. )"},
    {"nodes.csv", R"(Op,None,Passing cases,Cases\n)"},
    {"report.md", R"((?:# .*\n\n)?The failure:\n\n    )"},
    {"model.txt", R"(<\n   ir_version: |The model is too large to show as text)"},
};

bool is_report(const std::string& name, std::string opening) {
  // A checkout on Windows may have changed the line ends.
  std::erase(opening, '\r');
  return std::ranges::any_of(kReports, [&](const Report& report) {
    return fnmatch(report.name, name.c_str(), 0) == 0 &&
           RE2::PartialMatch(opening, RE2(absl::StrCat("^(?:", report.opening, ")"), RE2::Latin1));
  });
}

bool is_signed(std::string_view content) {
  const size_t signature = content.rfind(kSignature);
  return signature != std::string_view::npos && signed_text(content.substr(0, signature)) == content;
}

}  // namespace

bool is_taken(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(fs::symlink_status(path, unknown));
}

bool is_own_file(const fs::path& path) {
  std::error_code unknown;
  if (!fs::is_regular_file(path, unknown)) return false;
  constexpr uintmax_t kLongestSignedText = 1 << 26;
  return is_report(path.filename(), read_start(path, kOpeningSize)) ||
         (fs::file_size(path, unknown) <= kLongestSignedText && is_signed(read_file(path).value_or("")));
}

absl::Status in_the_way(const fs::path& path) {
  return absl::FailedPreconditionError(absl::StrCat(
      path.native(),
      " would be replaced, but assay did not write it, or it has been edited: move it, or choose another --out"));
}

absl::Status check_may_replace(const fs::path& path) {
  std::error_code unknown;
  const fs::file_status status = fs::status(path, unknown);
  const bool holds_nothing = fs::is_other(status) || (fs::is_regular_file(status) && fs::is_empty(path, unknown));
  return !is_taken(path) || holds_nothing || is_own_file(path) ? absl::OkStatus() : in_the_way(path);
}

absl::Status check_may_replace(const fs::path& folder, std::initializer_list<std::string_view> names) {
  absl::Status status;
  for (const std::string_view name : names) status.Update(check_may_replace(folder / name));
  return status;
}

absl::Status write_own_files(const FileContents& files) {
  absl::Status status;
  for (const auto& [path, content] : files) status.Update(check_may_replace(path));
  return status.ok() ? write_files(files) : status;
}

void remove_own_file(const fs::path& path) {
  if (is_own_file(path)) fs::remove(path);
}

std::string signed_text(std::string_view content) {
  return absl::StrCat(content, kSignature, short_digest(content), "\n");
}

}  // namespace assay
