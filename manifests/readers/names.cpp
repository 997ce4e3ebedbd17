// A name or glob a line, with `#` comments: as a deny list, as an allow list, and as OpenVINO's frontends read theirs.

#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"
#include "re2/re2.h"

namespace assay {
namespace {

bool is_name(std::string_view text) {
  static const LazyRE2 kName = {R"((\./|([\w-]+\\)+)?[\pL\pN_*?]([\pL\pN_*?./:+=@-]|\[[\w!^-]+\])*(\[.*\]\*?)?)"};
  return RE2::FullMatch(text, *kName);
}

// Why a line is no name or glob; empty where it is one.
std::string fault_of(std::string_view text) {
  static const LazyRE2 kRegex = {R"(^(\.\*)?test_\w*\.\*|^\^|\$$)"};
  if (RE2::PartialMatch(text, *kRegex)) return "a regex in a list of globs; is this --dialect tract?";
  return is_name(text) ? "" : "not one name or glob";
}

void read_names(Manifest& manifest) {
  const std::vector<Line> lines = split_lines(manifest.text);
  const std::vector<std::string> reasons = reasons_by_line(lines);
  for (const Line& line : lines) {
    if (line.code.empty()) continue;
    Entry entry = entry_at(manifest, line.number, line.code);
    if (std::string fault = fault_of(line.code); !fault.empty()) {
      add_problem(manifest, line.number, entry.text, std::move(fault));
      continue;
    }
    entry.pattern = listed_name(line.code);
    set_reason(entry, reasons[line.number]);
    entry.status = manifest.is_allow_list ? EntryStatus::kAllowed : status_from_prose(entry.reason);
    add_entry(manifest, std::move(entry));
  }
}

void read_allowed_names(Manifest& manifest) {
  manifest.is_allow_list = true;
  read_names(manifest);
}

Pattern frontend_pattern(std::string_view text) {
  return {std::string(text), glob_or_exact(text), NameForm::kGoogleTest};
}

void read_frontend(Manifest& manifest) {
  read_names(manifest);
  for (Entry& entry : manifest.entries) entry.pattern = frontend_pattern(entry.text);
  for (const Line& line : split_lines(manifest.text)) {
    if (line.code.empty() || line.code == line.text) continue;
    add_problem(manifest, line.number, line.text, "OpenVINO takes the comment for part of the name");
  }
}

bool recognises_names(const Manifest& manifest) {
  int balance = 0;
  for (const Line& line : split_lines(manifest.text)) {
    if (!line.code.empty()) balance += is_name(line.code) ? 1 : -1;
  }
  return balance >= 0 && !has_structured_extension(manifest);
}

// Every line has a suite or a wildcard, and some line is not one that a backend's manifest could hold.
bool recognises_frontend(const Manifest& manifest) {
  static const LazyRE2 kBackendEntry = {R"([A-Z][A-Z0-9_]*(/[\w/]*)?\.\w+)"};
  if (extension_of(manifest) != ".manifest") return false;
  bool has_filter = false;
  for (const Line& line : split_lines(manifest.text)) {
    if (line.code.empty()) continue;
    if (line.code.find_first_of(".*") == std::string_view::npos) return false;
    has_filter |= !RE2::FullMatch(line.code, *kBackendEntry);
  }
  return has_filter;
}

}  // namespace

const Dialect kNamesDialect = {"names", recognises_names, read_names, spell_listed_name};
const Dialect kAllowedNamesDialect = {"allowed-names", [](const Manifest&) { return false; }, read_allowed_names};
const Dialect kOpenvinoFrontendDialect = {.name = "openvino-frontend",
                                          .recognises = recognises_frontend,
                                          .read = read_frontend,
                                          .spell = spell_listed_name,
                                          .pattern_of = frontend_pattern};

}  // namespace assay
