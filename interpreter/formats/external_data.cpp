#include "interpreter/formats/external_data.h"

#include <fcntl.h>
#include <onnx/onnx_pb.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "absl/strings/numbers.h"

namespace assay {

namespace fs = std::filesystem;

fs::path locate_external_data(const std::string& location, const fs::path& folder) {
  require(!folder.empty(), "it has external data, but the model was not read from a file");
  require(!location.empty(), "its external data has no location");
  const fs::path home = fs::weakly_canonical(fs::absolute(folder));
  require(location.find('\0') == std::string::npos, "the location of its external data holds a null character");
  std::error_code error;
  const fs::path file = fs::weakly_canonical(home / location, error);
  require(!error, "cannot find external data '", location, "': ", error.message());
  require(*file.lexically_relative(home).begin() != "..", "external data '", location,
          "' lies outside the model's folder");
  require(fs::is_regular_file(file), "external data '", location, "' is missing");
  return file;
}

MappedBytes map_external_data(const onnx::TensorProto& proto, const fs::path& folder, int64_t size) {
  std::string location;
  int64_t offset = 0;
  int64_t length = size;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? offset : length;
    require(absl::SimpleAtoi(entry.value(), &number) && number >= 0, "its external ", entry.key(), " is '",
            entry.value(), "'");
  }
  // onnxruntime takes a length of 0 for one that is not given.
  require(length == size || length == 0, "its external data is ", length, " bytes long, but its shape needs ", size);
  const fs::path file = locate_external_data(location, folder);
  const auto file_size = static_cast<int64_t>(fs::file_size(file));
  require(offset <= file_size - size, "external data '", location, "' is too short: it has ", file_size, " bytes, and ",
          size, " are needed from offset ", offset);
  if (size == 0) return {};

  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  require(descriptor >= 0, "cannot open external data '", location, "': ", std::strerror(errno));
  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  void* start = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, descriptor, offset - lead);
  const int failure = errno;
  close(descriptor);
  if (start == MAP_FAILED) over_limit("cannot map external data '", location, "': ", std::strerror(failure));
  return {{static_cast<const char*>(start) + lead, static_cast<size_t>(size)},
          {start, [mapped = lead + size](void* address) { munmap(address, mapped); }}};
}

}  // namespace assay
