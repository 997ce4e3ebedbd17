#pragma once

#include <filesystem>

namespace assay::cli {

// The last resort behind --timeout, for a library call that cannot be stopped: from now on, a run that goes on well
// past its time limit ends the process, with one line that names `source`.
void end_process_on_overrun(const std::filesystem::path& source);

}  // namespace assay::cli
