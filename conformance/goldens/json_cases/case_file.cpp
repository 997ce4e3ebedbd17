#include "conformance/goldens/json_cases/case_file.h"

#include <onnx/defs/schema.h>

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "conformance/goldens/json_cases/keywords.h"
#include "conformance/json.h"
#include "conformance/subjects/model_building.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/schema_registration.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/primitives/convert.h"
#include "support/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Published kernels keep the file in ai.onnx.NAME/build/webgpu.
constexpr int kFoldersSearched = 3;

std::shared_ptr<const OrderedJson> read_object(const fs::path& path) {
  const std::string source = value_or_throw(read_text_file(path));
  return at_place(path.native(), [&] {
    require(parse_json(source).is_object(), "it must hold an object");
    std::vector<std::set<std::string>> keys;
    const auto refuse_repeats = [&](int, OrderedJson::parse_event_t event, const OrderedJson& parsed) {
      if (event == OrderedJson::parse_event_t::object_start) keys.emplace_back();
      if (event == OrderedJson::parse_event_t::object_end) keys.pop_back();
      if (event == OrderedJson::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second)
        invalid("the key ", parsed.dump(), " appears twice in one object");
      return true;
    };
    OrderedJson object = OrderedJson::parse(source, refuse_repeats);
    respell_keywords(object);
    return std::make_shared<const OrderedJson>(std::move(object));
  });
}

std::string string_member(const OrderedJson& object, const std::string& key) {
  const OrderedJson* value = find_member(object, key);
  require(value == nullptr || value->is_string(), "'", key, "' must be a string");
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value->get<std::string>()));
}

OperatorChoice named_by_manifest(const OrderedJson& manifest) {
  OperatorChoice choice{string_member(manifest, "name")};
  const std::string domain = string_member(manifest, "domain");
  if (!choice.name.empty() && !domain.empty()) choice.name = domain + "." + choice.name;
  if (const OrderedJson* version = find_member(manifest, "sinceVersion")) {
    at_place("sinceVersion", [&] {
      choice.opset = static_cast<int>(element<int64_t>(read_elements(*version, ElementType::kInt32)));
      require(choice.opset > 0, "opset ", choice.opset, " does not exist");
    });
  }
  return choice;
}

// Null if there is none. If `opset` is 0, the newest version that libonnx has too: few tools can read a later one.
const onnx::OpSchema* schema_named(const std::string& name, int opset) {
  const size_t dot = name.rfind('.');
  const std::string domain = dot == std::string::npos ? "" : canonical_domain(name.substr(0, dot));
  check_opset_is_known(domain, opset);
  const std::string op = name.substr(dot + 1);
  register_schemas();
  const onnx::OpSchema* settled = opset > 0 ? nullptr : onnx::OpSchemaRegistry::Schema(op, domain);
  if (settled != nullptr) return settled;
  const bool is_vendors_name = dot == std::string::npos && find_schema(domain, op, newest_opset(domain)) == nullptr;
  if (is_vendors_name) return schema_named(text(kVendorDomain, ".", op), opset);
  return find_schema(domain, op, opset > 0 ? opset : newest_opset(domain));
}

std::string named_by_path(const fs::path& file) {
  fs::path place = fs::absolute(file).lexically_normal().replace_extension();
  for (int level = 0; level <= kFoldersSearched; ++level, place = place.parent_path()) {
    const std::string name = place.filename();
    if (name.starts_with("ai.onnx.") || name.starts_with("com.") || (level <= 1 && schema_named(name, 0) != nullptr))
      return name;
  }
  invalid("its operator is unknown: put it in a folder such as ai.onnx.Conv, beside a manifest.json, or give --op");
}

}  // namespace

JsonCaseFile JsonCaseFile::read(const fs::path& path, const OperatorChoice& choice) {
  const fs::path manifest_path = path.parent_path() / "manifest.json";
  JsonCaseFile file{path, read_object(path),
                    fs::exists(manifest_path) ? read_object(manifest_path)
                                              : std::make_shared<const OrderedJson>(OrderedJson::object())};
  OperatorChoice named = at_place(manifest_path.native(), [&] { return named_by_manifest(*file.manifest); });
  at_place(path.native(), [&] {
    const OrderedJson& cases = member(*file.content, "cases");
    require(cases.is_array() && !cases.empty(), "'cases' must be a list of one case or more");
    if (choice.opset > 0) named.opset = choice.opset;
    if (!choice.name.empty()) named.name = choice.name;
    if (named.name.empty()) named.name = named_by_path(path);
    file.schema = schema_named(named.name, named.opset);
    if (file.schema == nullptr)
      unsupported("ONNX has no operator '", named.name, "'", named.opset > 0 ? text(" at opset ", named.opset) : "");
    const int usual = file.schema->domain().empty() ? companion_opset(*file.schema) : file.schema->since_version();
    file.opset = named.opset > 0 ? named.opset : usual;
  });
  return file;
}

std::vector<std::string> JsonCaseFile::case_names() const {
  std::vector<std::string> names;
  for (const OrderedJson& test : content->at("cases")) {
    const bool is_named = test.contains("name") && test["name"].is_string();
    names.push_back(is_named ? test["name"].get<std::string>() : text("case_", names.size()));
  }
  return names;
}

std::string JsonCaseFile::operator_name() const {
  return text(schema->domain().empty() ? "ai.onnx" : schema->domain(), ".", schema->Name());
}

bool is_json_case_file(const fs::path& path) {
  const std::string name = path.filename();
  const bool names_operator = name.starts_with("ai.onnx.") || name.starts_with(text(kVendorDomain, "."));
  return absl::EqualsIgnoreCase(name, "test.json") || (names_operator && name.ends_with(".json"));
}

}  // namespace assay
