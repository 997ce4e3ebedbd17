#include "manifests/readers/read_manifest.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "manifests/entries/spelling.h"
#include "manifests/readers/dialect.h"
#include "support/files.h"

namespace assay {
namespace {

// In the order of recognition: the more telling a format, the earlier.
constexpr std::array kDialects = {&kAssayDialect,
                                  &kOpenCvDialect,
                                  &kPythonDialect,
                                  &kOnnxruntimeDialect,
                                  &kOnnxruntimeOverridesDialect,
                                  &kIreeDialect,
                                  &kBurnDialect,
                                  &kOnnx2cDialect,
                                  &kOpenvinoFrontendDialect,
                                  &kNgraphDialect,
                                  &kGoogleTestDialect,
                                  &kTractDialect,
                                  &kIssueDialect,
                                  &kNamesDialect,
                                  &kAllowedNamesDialect};

absl::StatusOr<const Dialect*> choose_dialect(const Manifest& manifest, std::string_view name) {
  const std::string wanted = absl::AsciiStrToLower(name);
  for (const Dialect* dialect : kDialects) {
    if (wanted.empty() ? dialect->recognises(manifest) : dialect->name == wanted) return dialect;
  }
  if (!wanted.empty()) return absl::InvalidArgumentError(unknown_word("dialect", name, dialect_names()));
  return absl::InvalidArgumentError(absl::StrCat(
      manifest.file,
      ": not a skip list of a known dialect; name one with --dialect: ", absl::StrJoin(dialect_names(), ", ")));
}

}  // namespace

std::vector<std::string> dialect_names() {
  std::vector<std::string> names;
  names.reserve(kDialects.size());
  for (const Dialect* dialect : kDialects) names.emplace_back(dialect->name);
  return names;
}

absl::StatusOr<Manifest> parse_manifest(std::string file, std::string content, std::string_view dialect) {
  Manifest manifest{.file = std::move(file), .text = std::move(content)};
  if (manifest.text.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat(manifest.file, ": contains NUL bytes, so it is binary or UTF-16; save it as UTF-8"));
  }
  manifest.has_byte_order_mark = manifest.text.starts_with(kByteOrderMark);
  if (manifest.has_byte_order_mark) manifest.text.erase(0, kByteOrderMark.size());

  const absl::StatusOr<const Dialect*> chosen = choose_dialect(manifest, dialect);
  if (!chosen.ok()) return chosen.status();
  manifest.dialect = *chosen;
  try {
    manifest.dialect->read(manifest);
  } catch (const ReadError& error) {
    return absl::InvalidArgumentError(absl::StrCat(manifest.file, ":", error.line, ": ", error.what()));
  } catch (const MatchLimitError& error) {
    return absl::InvalidArgumentError(absl::StrCat(manifest.file, ": ", error.what()));
  }
  // Taken for an allow list, a skip list would excuse every test that it does not name.
  const auto is_unmistakable = manifest.dialect->is_unmistakable;
  if (dialect.empty() && is_unmistakable != nullptr && !is_unmistakable(manifest) &&
      (manifest.is_allow_list || std::ranges::count(manifest.entries, EntryStatus::kAllowed, &Entry::status) > 0)) {
    return absl::InvalidArgumentError(absl::StrCat(manifest.file,
                                                   ": it could be an allow list or a skip list; choose with --dialect ",
                                                   manifest.dialect->name, " or --dialect ", kNamesDialect.name));
  }
  std::ranges::stable_sort(manifest.problems, {}, &Problem::line);
  return manifest;
}

absl::StatusOr<Manifest> read_manifest(const std::filesystem::path& file, std::string_view dialect) {
  absl::StatusOr<std::string> content = read_file(file);
  if (!content.ok()) return content.status();
  return parse_manifest(file.string(), *std::move(content), dialect);
}

}  // namespace assay
