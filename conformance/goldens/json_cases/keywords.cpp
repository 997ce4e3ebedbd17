#include "conformance/goldens/json_cases/keywords.h"

#include <nlohmann/json.hpp>

#include "conformance/goldens/json_cases/operand_names.h"

namespace assay {
namespace {

void respell(OrderedJson& object, std::initializer_list<std::string> keywords) {
  if (!object.is_object()) return;
  std::vector<std::pair<std::string, OrderedJson>> members;
  for (auto& [key, value] : object.items()) {
    std::string word = folded(key);
    if (word == "attr" || word == "attributes") word = "attrs";
    const auto* keyword = std::ranges::find(keywords, word, folded);
    const bool is_known = keyword != keywords.end();
    require(!is_known || std::ranges::count(members, *keyword, [](const auto& member) { return member.first; }) == 0,
            "the key \"", key, "\" appears twice in one object, in two spellings");
    members.emplace_back(is_known ? *keyword : key, std::move(value));
  }
  object = OrderedJson::object_t(std::make_move_iterator(members.begin()), std::make_move_iterator(members.end()));
}

}  // namespace

void respell_keywords(OrderedJson& file) {
  respell(file, {"cases"});
  if (!file.contains("cases")) return;
  for (OrderedJson& test : file["cases"]) {
    respell(test, {"name", "attrs", "args", "inputs", "outputs", "tolerance", "relTolerance", "allowNaN"});
    for (const char* section : {"attrs", "args", "inputs", "outputs"}) {
      if (!test.contains(section)) continue;
      for (OrderedJson& tensor : test[section]) {
        respell(tensor, {"dtype", "shape", "data", "tolerance", "relTolerance", "allowNaN"});
        if (tensor.contains("data"))
          respell(tensor["data"], {"kind", "value", "values", "start", "end", "sinStep", "cosStep", "scale", "offset"});
      }
    }
  }
}

}  // namespace assay
