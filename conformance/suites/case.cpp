#include "conformance/suites/case.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "conformance/comparison/compare.h"
#include "conformance/json.h"
#include "conformance/suites/golden_format.h"
#include "conformance/suites/npz_file.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/stored_values.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSettings[] = {"rtol", "atol", "compare", "expect_error", "url"};

std::string plain_word(std::string_view word) { return absl::AsciiStrToLower(absl::StripAsciiWhitespace(word)); }

// Gives the light model that a `real` case points to; empty for any other case.
std::string read_settings(const fs::path& file, CaseSettings& settings) {
  const Json typed = read_json(file);
  return at_place(file.native(), [&] {
    require(typed.is_object(), "it must hold an object");
    // Other tools' keys are passed over, so one of ours in another spelling must not be taken for theirs.
    Json json = Json::object();
    for (const auto& [key, value] : typed.items()) {
      const std::string plain = absl::StrReplaceAll(plain_word(key), {{"-", "_"}, {" ", "_"}});
      if (std::ranges::count(kSettings, plain) == 0) continue;
      require(json.emplace(plain, value).second || json[plain] == value, "'", plain, "' is given twice");
    }
    const auto word = [&](const char* key) {
      require(!json.contains(key) || json[key].is_string(), "'", key, "' must be a string");
      return json.value(key, "");
    };
    const auto tolerance = [&](const char* key) -> std::optional<double> {
      if (!json.contains(key)) return std::nullopt;
      require(json[key].is_number() && json[key] >= 0, "'", key, "' must be a number, 0 or more, not ",
              to_line(json[key]));
      return json[key].get<double>();
    };
    require(!json.contains("expect_error") || json["expect_error"].is_boolean(),
            "'expect_error' must be true or false");
    settings = {tolerance("rtol"), tolerance("atol"), json.value("expect_error", false), plain_word(word("compare"))};
    if (!settings.compare.empty()) at_place("'compare'", [&] { parse_rule(settings.compare); });
    const std::string url = json["url"].is_null() ? "" : word("url");
    return url.find("/light/") == std::string::npos ? std::string() : fs::path(url).filename().string();
  });
}

Tensor ramp(const ValueInfo& input) {
  require(input.type.shape.has_value(), "input '", input.name, "' has no shape");
  Shape shape;
  for (const Dimension& dim : *input.type.shape) shape.push_back(dim.size > 0 ? dim.size : 1);
  const Array<double> values(input.type.element_type, shape);
  for (int64_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i) / values.size();
  return rounded(values);
}

// An archive stacks its inputs in one array, and its outputs in another.
std::vector<Value> archived_values(const fs::path& archive, const std::string& key) {
  const std::map<std::string, Tensor> arrays = read_npz(archive);
  const auto found = arrays.find(key);
  require(found != arrays.end() && found->second.rank() > 0, archive.native(), ": it has no list named '", key, "'");
  const Tensor& stacked = found->second;
  const Shape shape(stacked.shape().begin() + 1, stacked.shape().end());
  check_memory(stacked.dim(0), sizeof(Value));
  std::vector<Value> values;
  values.reserve(stacked.dim(0));
  for (int64_t i = 0; i < stacked.dim(0); ++i) values.emplace_back(stacked.part(i * element_count(shape), shape));
  return values;
}

}  // namespace

Case Case::open(const CaseFolder& folder) {
  require(fs::is_directory(folder.path), folder.path.native(), ": it is a broken symbolic link, or no longer exists");
  refuse_unusable_golden(folder.path);
  const FolderEntries entries = entries_of(folder.path);
  Case test{folder};
  test.model_path = model_file_of(folder.path);
  const fs::path settings = settings_file_of(folder.path, entries);
  const std::string light_model = !settings.empty() ? read_settings(settings, test.settings) : "";
  test.data_sets = data_sets_of(folder.path, entries);
  const bool is_light = !light_model.empty() && test.data_sets.empty();
  if (is_light) test.model_path = folder.path.parent_path().parent_path() / "light" / light_model;

  try {
    test.model = read_model_proto(test.model_path);
    test.outline = at_place(test.model_path.native(), [&] { return outline_of(*test.model); });
  } catch (const Error&) {
    if (!test.settings.expect_error || !fs::exists(test.model_path)) throw;
    test.model = nullptr;
  }
  if (is_light) {
    DataSet& data = test.data_sets.emplace_back(DataSet{.name = "test_data_set_0", .has_ramp_inputs = true});
    for (size_t i = 0; i < test.outline.outputs.size(); ++i) {
      data.outputs.push_back(test.model_path.parent_path() /
                             text(test.model_path.stem().native(), "_output_", i, ".pb"));
    }
  }
  return test;
}

Feeds Case::read_inputs(const DataSet& data) const {
  Feeds feeds;
  if (data.has_ramp_inputs) {
    for (const ValueInfo& input : outline.required_inputs) feeds[input.name] = ramp(input);
    return feeds;
  }
  if (data.archive.empty()) return read_input_files(data.inputs, outline);
  const std::vector<Value> values = archived_values(data.archive, "inputs");
  const std::vector<ValueInfo> inputs =
      at_place(data.archive.native(), [&] { return outline.inputs_by_position(values.size()); });
  for (size_t i = 0; i < inputs.size(); ++i) feeds[inputs[i].name] = values[i];
  return feeds;
}

std::vector<Value> Case::read_outputs(const DataSet& data) const {
  const auto check_count = [&](size_t count) {
    require(count == outline.outputs.size() && count > 0, (folder.path / data.name).native(), ": it stores ", count,
            " outputs, but the model has ", outline.outputs.size());
  };
  if (data.archive.empty()) {
    check_count(data.outputs.size());
    return read_output_files(data.outputs, outline.outputs);
  }
  std::vector<Value> outputs = archived_values(data.archive, "outputs");
  check_count(outputs.size());
  return outputs;
}

void Case::check_complete(const DataSet& data, const Feeds& feeds) const {
  for (const auto& [name, type] : outline.required_inputs) {
    require(feeds.contains(name) || type.kind == ValueKind::kOptional, (folder.path / data.name).native(), ": input_",
            feeds.size(), ".pb is missing: there is no file for input '", name, "'");
  }
}

TestFacts facts_of(const std::string& name, std::string_view group, const ModelOutline& outline) {
  TestFacts facts{name, std::string(group), outline.ops, {}, outline.opset};
  for (const ElementType type : outline.types) facts.types.emplace_back(info(type).name);
  return facts;
}

}  // namespace assay
