#include "conformance/installation.h"

namespace assay {
namespace {

std::filesystem::path& named_program() {
  static std::filesystem::path path;
  return path;
}

}  // namespace

std::string assay_version() { return ASSAY_VERSION; }

std::filesystem::path assay_program() {
  return named_program().empty() ? std::filesystem::read_symlink("/proc/self/exe") : named_program();
}
void set_assay_program(const std::filesystem::path& path) { named_program() = path; }

std::string default_python() {
  // In a virtual environment, the interpreter lies beside the command.
  for (const std::filesystem::path& candidate :
       {assay_program().parent_path() / "python3", std::filesystem::path(ASSAY_DEFAULT_PYTHON)}) {
    if (std::filesystem::exists(candidate)) return candidate;
  }
  return "python3";
}

}  // namespace assay
