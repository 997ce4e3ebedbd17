#include "conformance/installation.h"

#include <cstdlib>

namespace assay {
namespace {

std::string& chosen_python() {
  static std::string path;
  return path;
}

}  // namespace

std::string assay_version() { return ASSAY_VERSION; }

std::filesystem::path assay_program() {
  const char* named = std::getenv("ASSAY_PROGRAM");
  return named != nullptr ? named : std::filesystem::read_symlink("/proc/self/exe");
}

void set_default_python(const std::string& path) { chosen_python() = path; }

std::string default_python() {
  if (!chosen_python().empty()) return chosen_python();
  if (const char* named = std::getenv("ASSAY_PYTHON")) return named;
  return std::filesystem::exists(ASSAY_DEFAULT_PYTHON) ? ASSAY_DEFAULT_PYTHON : "python3";
}

}  // namespace assay
