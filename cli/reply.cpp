#include "cli/reply.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <tuple>

#include "cli/terminal.h"
#include "reference_ops/base/error.h"

namespace assay::cli {
namespace {

int reply_descriptor = -1;

}  // namespace

void open_reply(const std::filesystem::path& file) {
  reply_descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  require(reply_descriptor >= 0, file.native(), ": cannot write: ", std::strerror(errno));
}

void reply(std::string_view line) {
  if (reply_descriptor < 0) return;
  std::ignore = write(reply_descriptor, line.data(), line.size());
  std::ignore = write(reply_descriptor, "\n", 1);
}

void reply_failure(absl::StatusCode code) {
  reply(code == absl::StatusCode::kUnimplemented       ? R"({"error": "unsupported"})"
        : code == absl::StatusCode::kResourceExhausted ? R"({"error": "limit"})"
                                                       : R"({"error": "invalid"})");
}

void report_failure(const absl::Status& status) {
  print_error(status.message());
  reply_failure(status.code());
}

}  // namespace assay::cli
