#include "conformance/diagnosis/dump.h"

#include <onnx/onnx_pb.h>

#include <set>

#include "interpreter/common/status.h"
#include "interpreter/value_files.h"
#include "support/files.h"

namespace assay {

Feeds read_dump(const std::filesystem::path& folder, const std::vector<std::string>& names) {
  require(std::filesystem::is_directory(folder), folder.native(), ": there is no such folder");
  const std::set<std::string> known(names.begin(), names.end());
  std::multimap<std::string, std::string> by_file_name;
  for (const std::string& name : names) by_file_name.emplace(plain_file_name(name), name);

  Feeds values;
  for (const std::filesystem::path& file :
       std::set<std::filesystem::path>(std::filesystem::recursive_directory_iterator(folder), {})) {
    if (file.extension() != ".pb" && file.extension() != ".npy") continue;
    onnx::TensorProto carried;
    std::string name =
        file.extension() == ".pb" && carried.ParseFromString(value_or_throw(read_file(file))) ? carried.name() : "";
    if (!known.contains(name)) name = file.lexically_relative(folder).replace_extension();
    if (!known.contains(name)) {
      const auto [first, last] = by_file_name.equal_range(plain_file_name(name));
      if (first == last) continue;
      require(std::next(first) == last, file.native(), ": it could be '", first->second, "' or '",
              std::prev(last)->second, "'");
      name = first->second;
    }
    require(values.emplace(name, value_or_throw(read_value(file, ValueKind::kTensor))).second, file.native(),
            ": another file holds '", name, "' too");
  }
  require(!values.empty(), folder.native(),
          ": no .pb or .npy file in it is named after a value that the model computes");
  return values;
}

}  // namespace assay
