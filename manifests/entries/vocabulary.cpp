#include "manifests/entries/vocabulary.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace assay {
namespace {

std::string squeezed(std::string_view name) { return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}}); }

std::optional<std::string> find_word(std::string_view word, const std::vector<std::string>& names,
                                     std::initializer_list<std::pair<std::string_view, std::string_view>> aliases) {
  const std::string wanted = squeezed(word);
  for (const auto& [alias, name] : aliases) {
    if (wanted == alias) return std::string(name);
  }
  const auto found = std::ranges::find(names, wanted, squeezed);
  return found == names.end() ? std::nullopt : std::optional(*found);
}

std::string format_date(absl::Time time, absl::TimeZone zone) { return absl::FormatTime("%E4Y-%m-%d", time, zone); }

}  // namespace

const std::vector<std::string>& type_names() {
  static const std::vector<std::string> kNames = {
      "bool",           "string",          "int2",          "int4",
      "int8",           "int16",           "int32",         "int64",
      "uint2",          "uint4",           "uint8",         "uint16",
      "uint32",         "uint64",          "float16",       "bfloat16",
      "float32",        "float64",         "complex64",     "complex128",
      "float8_e4m3fn",  "float8_e4m3fnuz", "float8_e5m2",   "float8_e5m2fnuz",
      "float8_e8m0fnu", "float4_e2m1fn",   "float6_e2m3fn", "float6_e3m2fn"};
  return kNames;
}

std::optional<std::string> canonical_type(std::string_view name) {
  if (absl::ConsumePrefix(&name, "tensor(")) absl::ConsumeSuffix(&name, ")");
  return find_word(name, type_names(),
                   {{"float", "float32"},
                    {"double", "float64"},
                    {"half", "float16"},
                    {"float8e8m0", "float8_e8m0fnu"},
                    {"float4e2m1", "float4_e2m1fn"},
                    {"float6e2m3", "float6_e2m3fn"},
                    {"float6e3m2", "float6_e3m2fn"}});
}

const std::vector<std::string>& system_names() {
  static const std::vector<std::string> kNames = {"linux", "macos", "windows", "android", "ios", "freebsd"};
  return kNames;
}

std::optional<std::string> canonical_system(std::string_view name) {
  return find_word(name, system_names(),
                   {{"darwin", "macos"}, {"mac", "macos"}, {"osx", "macos"}, {"win32", "windows"}});
}

std::string canonical_backend(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return lower == "interpreter" ? "reference" : std::string(absl::StripSuffix(lower, "executionprovider"));
}

std::optional<std::string> canonical_date(std::string_view text) {
  std::vector<std::string> readings;
  for (const char* format : {"%E4Y-%m-%d", "%E4Y/%m/%d", "%E4Y.%m.%d", "%E4Y-%m-%d%ET%H:%M:%E*S%Ez",
                             "%E4Y-%m-%d%ET%H:%M:%E*S", "%E4Y-%m-%d %H:%M:%E*S", "%d %b %E4Y", "%d-%b-%E4Y",
                             "%b %d, %E4Y", "%b %d %E4Y", "%d.%m.%E4Y", "%d/%m/%E4Y", "%m/%d/%E4Y"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr) && time > absl::UnixEpoch() && time != absl::InfiniteFuture()) {
      readings.push_back(format_date(time, absl::UTCTimeZone()));
    }
  }
  if (readings.empty() || readings.front() != readings.back()) return std::nullopt;
  return readings.front();
}

std::string current_date() { return format_date(absl::Now(), absl::LocalTimeZone()); }

}  // namespace assay
