#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "manifests/entries/manifest.h"
#include "manifests/entries/patterns.h"

namespace assay {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Thrown by a reader at a fault that leaves the whole file's meaning in doubt.
struct ReadError : std::runtime_error {
  ReadError(int line, const std::string& cause) : std::runtime_error(cause), line(line) {}
  int line;
};

// One format of skip list. Both functions get a manifest with only `file` and `text` set.
struct Dialect {
  std::string_view name;
  bool (*recognises)(const Manifest&);
  void (*read)(Manifest&);
  // What to write at Entry::name so that it matches this test alone. Null where the format has no patterns.
  std::string (*spell)(const Regex& pattern, const Entry&, const TestFacts&) = nullptr;
  // What to write at Entry::item to say that its test passes. Null or empty where removal says so.
  std::string (*promote)(const Entry&, std::string_view item) = nullptr;
  bool has_reasons = true;  // whether an entry can be expected to give one
  // For a format whose allow lists can look like a plain skip list: whether this file can be nothing else.
  bool (*is_unmistakable)(const Manifest&) = nullptr;
  std::string_view comment_marker = "#";
  // How the format reads a name or glob.
  Pattern (*pattern_of)(std::string_view text) = listed_name;
  // Applied to whatever is written at Entry::name. Null where it is written as it is.
  std::string (*quote)(std::string_view name) = nullptr;
};

extern const Dialect kAssayDialect;
extern const Dialect kAllowedNamesDialect;
extern const Dialect kBurnDialect;
extern const Dialect kGoogleTestDialect;
extern const Dialect kIreeDialect;
extern const Dialect kIssueDialect;
extern const Dialect kNamesDialect;
extern const Dialect kNgraphDialect;
extern const Dialect kOnnx2cDialect;
extern const Dialect kOnnxruntimeDialect;
extern const Dialect kOnnxruntimeOverridesDialect;
extern const Dialect kOpenCvDialect;
extern const Dialect kOpenvinoFrontendDialect;
extern const Dialect kPythonDialect;
extern const Dialect kTractDialect;

}  // namespace assay
