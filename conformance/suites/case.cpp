#include "conformance/suites/case.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "conformance/comparison/compare.h"
#include "conformance/json.h"
#include "conformance/suites/golden_format.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/value_files.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSettings[] = {"rtol", "atol", "compare", "expect_error", "url"};

// The entries of a folder by prefix and number: input_0.pb, test_data_set_3.
using Numbered = std::map<int, fs::path>;

void add_if_numbered(const fs::path& path, std::string_view prefix, std::string_view suffix, Numbered& found) {
  const std::string file = path.filename();
  std::string_view name = file;
  int number = 0;
  if (absl::ConsumePrefix(&name, prefix) && absl::ConsumeSuffix(&name, suffix) && absl::SimpleAtoi(name, &number))
    found[number] = path;
}

std::vector<fs::path> without_gaps(const Numbered& files, const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  for (const auto& [number, path] : files) {
    require(number == std::ssize(paths), folder.native(), ": ", prefix, paths.size(), ".pb is missing");
    paths.push_back(path);
  }
  return paths;
}

DataSet list_data_set(const fs::path& folder) {
  Numbered inputs;
  Numbered outputs;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    add_if_numbered(entry, "input_", ".pb", inputs);
    add_if_numbered(entry, "output_", ".pb", outputs);
  }
  return {folder.filename(), without_gaps(inputs, folder, "input_"), without_gaps(outputs, folder, "output_")};
}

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

}  // namespace

Case Case::open(const CaseFolder& folder) {
  refuse_newer_golden(folder.path);
  Case test{folder};
  test.model_path = folder.path / "model.onnx";
  Numbered sets;
  std::string light_model;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.path)) {
    add_if_numbered(entry, "test_data_set_", "", sets);
    if (entry.path().filename() == "data.json") light_model = read_settings(entry, test.settings);
    if (entry.path().filename() == "model.onnxtxt" && !fs::exists(test.model_path)) test.model_path = entry;
  }
  for (const auto& [number, path] : sets) test.data_sets.push_back(list_data_set(path));
  const bool is_light = !light_model.empty() && sets.empty();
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
  const std::vector<ValueInfo> inputs =
      at_place(data.name, [&] { return outline.inputs_by_position(data.inputs.size()); });
  for (size_t i = 0; i < inputs.size(); ++i)
    feeds[inputs[i].name] = value_or_throw(read_value(data.inputs[i], inputs[i].type.kind));
  return feeds;
}

std::vector<Value> Case::read_outputs(const DataSet& data) const {
  require(data.outputs.size() == outline.outputs.size() && !data.outputs.empty(), (folder.path / data.name).native(),
          ": it stores ", data.outputs.size(), " outputs, but the model has ", outline.outputs.size());
  std::vector<Value> outputs;
  outputs.reserve(data.outputs.size());
  for (size_t i = 0; i < data.outputs.size(); ++i)
    outputs.push_back(value_or_throw(read_value(data.outputs[i], outline.outputs[i].type.kind)));
  return outputs;
}

TestFacts Case::facts() const {
  TestFacts facts{folder.name, folder.group, outline.ops, {}, outline.opset};
  for (const ElementType type : outline.types) facts.types.emplace_back(info(type).name);
  return facts;
}

}  // namespace assay
