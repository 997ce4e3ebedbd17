#include "conformance/suites/npz_file.h"

#include <zip.h>

#include <memory>

#include "absl/strings/strip.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/formats/npy.h"
#include "reference_ops/base/memory.h"
#include "support/files.h"

namespace assay {
namespace {

// The size that the archive states is only a claim, so memory is taken as the bytes arrive.
std::string read_member(zip_t* archive, zip_uint64_t index) {
  zip_stat_t stated;
  require(zip_stat_index(archive, index, 0, &stated) == 0, zip_strerror(archive));
  check_memory(static_cast<int64_t>(std::min<zip_uint64_t>(stated.size, INT64_MAX)), 1);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen_index(archive, index, 0), zip_fclose);
  require(member != nullptr, zip_strerror(archive));
  std::string bytes;
  std::string piece(1 << 16, '\0');
  while (const zip_int64_t count = zip_fread(member.get(), piece.data(), piece.size())) {
    require(count > 0, "it is damaged: ", zip_file_strerror(member.get()));
    require(bytes.size() + count <= stated.size, "it is longer than the archive says");
    bytes.append(piece, 0, count);
  }
  return bytes;
}

}  // namespace

std::map<std::string, Tensor> read_npz(const std::filesystem::path& path) {
  const std::string bytes = value_or_throw(read_file(path));
  return at_place(path.native(), [&] {
    refuse_placeholder(bytes, "a .npz file");
    const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> source(
        zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
    const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(source.get(), ZIP_RDONLY, nullptr),
                                                           zip_discard);
    require(archive != nullptr, "it is truncated, damaged or not a .npz file");
    zip_source_keep(source.get());

    std::map<std::string, Tensor> arrays;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
      const char* member = zip_get_name(archive.get(), i, 0);
      require(member != nullptr, zip_strerror(archive.get()));
      const std::string name(absl::StripSuffix(member, ".npy"));
      at_place(text("array '", name, "'"), [&] {
        require(arrays.emplace(name, parse_npy(read_member(archive.get(), i))).second, "it is there twice");
      });
    }
    return arrays;
  });
}

}  // namespace assay
