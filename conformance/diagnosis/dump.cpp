#include "conformance/diagnosis/dump.h"

#include <onnx/onnx_pb.h>

#include <set>

#include "conformance/diagnosis/diff_record.h"
#include "conformance/diagnosis/value_errors.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/value_files.h"
#include "reference_ops/primitives/convert.h"
#include "support/files.h"

namespace assay {
namespace {

using Files = std::map<std::string, std::filesystem::path>;

Files find_files(const std::filesystem::path& folder, const std::vector<std::string>& names) {
  require(std::filesystem::is_directory(folder), folder.native(), ": there is no such folder");
  const std::set<std::string> known(names.begin(), names.end());
  std::multimap<std::string, std::string> by_file_name;
  for (const std::string& name : names) by_file_name.emplace(plain_file_name(name), name);

  Files files;
  for (const std::filesystem::path& file :
       std::set<std::filesystem::path>(std::filesystem::recursive_directory_iterator(folder), {})) {
    if (!has_extension(file, ".pb") && !has_extension(file, ".npy")) continue;
    onnx::TensorProto carried;
    std::string name =
        has_extension(file, ".pb") && carried.ParseFromString(value_or_throw(read_file(file))) ? carried.name() : "";
    if (!known.contains(name)) name = file.lexically_relative(folder).replace_extension();
    if (!known.contains(name)) {
      const auto [first, last] = by_file_name.equal_range(plain_file_name(name));
      if (first == last) continue;
      require(std::next(first) == last, file.native(), ": it could be '", first->second, "' or '",
              std::prev(last)->second, "'");
      name = first->second;
    }
    require(files.emplace(name, file).second, file.native(), ": another file holds '", name, "' too");
  }
  require(!files.empty(), folder.native(),
          ": no .pb or .npy file in it is named after a value that the model computes");
  return files;
}

Feeds read_files(const Files& files, const std::vector<std::string>& names) {
  Feeds values;
  for (const std::string& name : names) {
    if (files.contains(name)) values[name] = value_or_throw(read_value(files.at(name), ValueKind::kTensor));
  }
  return values;
}

// Dumps often hold float16 values as float32, and a backend may have computed them so.
void narrow_to_declared_types(const BatchedRun& run, Feeds& values) {
  for (auto& [name, value] : values) {
    const ElementType declared = run.facts(name)->type.element_type;
    if (is_numeric_tensor(value) && is_floating(value.element_type()) && is_floating(declared) &&
        info(value.element_type()).bits > info(declared).bits)
      value = converted(value.tensor(), declared);
  }
}

}  // namespace

Diff diff_on_dump(const Subject& subject, const std::filesystem::path& folder, const BoundSettings& settings) {
  std::vector<std::string> names;
  for (const onnx::NodeProto& node : subject.model->graph().node())
    names.insert(names.end(), node.output().begin(), node.output().end());
  std::erase(names, "");
  const Files files = find_files(folder, names);
  const BatchedRun run(subject, [&](const std::vector<std::string>& wanted) { return read_files(files, wanted); });
  const NodeJudge judge(run, settings);
  DiffRecord record(run);
  run.for_each_batch([&](const Batch& batch) {
    const auto is_dumped = [&](const std::string& name) { return files.contains(name); };
    Feeds shown = read_files(files, run.values_to_judge(batch.positions, is_dumped));
    narrow_to_declared_types(run, shown);
    record.add(batch, shown, judge.judge(batch.positions, shown));
  });
  record.look_at_precision({});
  return record.finish(folder);
}

}  // namespace assay
