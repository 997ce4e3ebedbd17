#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace assay {

struct LineOrigin {
  std::string commit;  // empty for a line that is not committed
  int64_t time = 0;    // the author's, in seconds since 1970
};

// By line, from the first. Empty where there is no git, or the file is not in a repository.
std::vector<LineOrigin> blame(const std::filesystem::path& file);

}  // namespace assay
