#include "conformance/goldens/formats/npz.h"

#include <zip.h>

#include "conformance/goldens/case_files.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/npy.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// 1 January 1980, the first day that the format can name.
constexpr zip_uint16_t kFixedDate = 1 << 5 | 1;

void add_arrays(const std::string& key, const Value& value, FileSet& arrays) {
  if (value.kind() == ValueKind::kTensor) arrays[key + ".npy"] = serialize_npy(value.tensor());
  if (value.kind() == ValueKind::kOptional && value.optional().content)
    add_arrays(key, *value.optional().content, arrays);
  if (value.kind() == ValueKind::kMap) {
    add_arrays(key + "/keys", value.map().keys, arrays);
    add_arrays(key + "/values", value.map().values, arrays);
  }
  for (size_t i = 0; value.kind() == ValueKind::kSequence && i < value.sequence().items.size(); ++i)
    add_arrays(text(key, "/", i), value.sequence().items[i], arrays);
}

void add_names(const std::string& key, const NamedValues& values, FileSet& arrays) {
  Tensor names(ElementType::kString, {std::ssize(values)});
  for (size_t i = 0; i < values.size(); ++i) names.mutable_strings()[i] = values[i].first;
  add_arrays(key, names, arrays);
}

// Uncompressed, so that the bytes do not depend on a compressor's version.
std::string zipped(const FileSet& files) {
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> buffer(zip_source_buffer_create(nullptr, 0, 0, nullptr),
                                                                      zip_source_free);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr),
                                                   zip_discard);
  if (!archive) over_limit("out of memory");
  zip_source_keep(buffer.get());
  const auto check = [&](bool succeeded) {
    if (!succeeded) invalid("cannot make the archive: ", zip_strerror(archive.get()));
  };
  for (const auto& [name, content] : files) {
    zip_source_t* source = zip_source_buffer(archive.get(), content.data(), content.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_dostime(archive.get(), index, 0, kFixedDate, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();

  zip_stat_t written;
  require(zip_source_stat(buffer.get(), &written) == 0 && zip_source_open(buffer.get()) == 0,
          "cannot read the .npz archive back from memory");
  std::string bytes(written.size, '\0');
  require(zip_source_read(buffer.get(), bytes.data(), bytes.size()) == std::ssize(bytes),
          "the .npz archive is truncated");
  return bytes;
}

}  // namespace

std::string serialize_npz(const Golden& golden) {
  FileSet arrays;
  for (const NamedFile& file : stored_values(golden))
    at_place(text("'", file.name, "'"), [&] { add_arrays(file.stem, file.value, arrays); });
  if (const double judged = demand_on_elements(golden.bounds).judged(); judged < 1)
    add_arrays("judged", make_scalar(ElementType::kFloat64, judged), arrays);
  add_names("input_names", golden.inputs, arrays);
  add_names("output_names", golden.outputs, arrays);
  if (!golden.intermediates.empty()) add_names("intermediate_names", golden.intermediates, arrays);
  return zipped(arrays);
}

}  // namespace assay
