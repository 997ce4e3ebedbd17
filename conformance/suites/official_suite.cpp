// Finds the official suite: in the onnx package, or else in the user's cache.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "conformance/installation.h"
#include "conformance/suites/export.h"
#include "conformance/suites/suite.h"
#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/process.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

fs::path cache_home() {
  // The XDG rules call a relative path invalid.
  if (const char* named = std::getenv("XDG_CACHE_HOME"); named != nullptr && *named == '/') return named;
  const char* home = std::getenv("HOME");
  require(home != nullptr && *home != 0, "there is no cache folder: set XDG_CACHE_HOME or HOME");
  return fs::path(home) / ".cache";
}

fs::path cached_suite(const std::string& version) {
  return cache_home() / "onnx-assay" / plain_file_name("onnx-" + version) / "suite";
}

// Of several runs at once, one exports and the others wait.
fs::path export_to_cache(const std::string& python, const std::string& version) {
  const fs::path suite = cached_suite(version);
  if (fs::exists(suite / kVersionFile)) return suite;
  fs::create_directories(suite.parent_path());
  const int lock = open(suite.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(lock >= 0, suite.parent_path().native(), ": ", std::strerror(errno));
  const absl::Cleanup unlocking = [=] { close(lock); };
  while (flock(lock, LOCK_EX) != 0) require(errno == EINTR, suite.parent_path().native(), ": ", std::strerror(errno));
  if (fs::exists(suite / kVersionFile)) return suite;
  // Whatever is here was left by a run that was killed.
  for (const fs::directory_entry& entry : fs::directory_iterator(suite.parent_path())) fs::remove_all(entry);
  std::fputs(text("Exporting the suite of onnx ", version, " to ", suite.native(), ", once.\n").c_str(), stderr);
  export_suite({python, suite});
  return suite;
}

// Asks for a case of every release, since an upgrade can leave empty folders behind.
bool ships_node_cases(const fs::path& test_data) { return fs::exists(test_data / "node/test_abs/model.onnx"); }

// Importing onnx would take as long as a run of its suite. Only an export, or an error, is worth that.
std::optional<fs::path> ready_suite(const std::string& python) {
  constexpr const char* kPrintPlace =
      "import sys; sys.path = [folder for folder in sys.path if folder]; import importlib.util as util; "
      "onnx = sys.modules.get('onnx'); print(onnx.__file__ if onnx else util.find_spec('onnx').origin, end='')";
  std::error_code absent;
  const fs::path package = fs::canonical(Process::output_of({python, "-c", kPrintPlace}).value_or(""), absent);
  if (absent) return std::nullopt;
  fs::path test_data = package.parent_path() / "backend/test/data";
  if (ships_node_cases(test_data)) return test_data;
  const std::string version = suite_version(test_data);
  if (version.empty() || !fs::exists(cached_suite(version) / kVersionFile)) return std::nullopt;
  return cached_suite(version);
}

}  // namespace

fs::path official_suite() {
  if (const char* named = std::getenv("ASSAY_SUITE"); named != nullptr && *named != 0) return named;
  const std::string interpreter = default_python();
  return at_place("the official suite was not found (name a suite folder, or set ASSAY_SUITE)", [&] {
    if (const std::optional<fs::path> ready = ready_suite(interpreter)) return *ready;
    const OnnxPackage package = locate_onnx(interpreter);
    return ships_node_cases(package.test_data) ? package.test_data : export_to_cache(interpreter, package.version);
  });
}

}  // namespace assay
