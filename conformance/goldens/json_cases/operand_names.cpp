#include "conformance/goldens/json_cases/operand_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

// What kernels call the parameters that ONNX names with a letter, or in several ways.
int find_by_custom(const std::vector<Parameter>& parameters, const std::string& key) {
  // The kernels of onnxruntime's operators mark a tensor with a T, as in `pastKeyT`.
  if (key.size() > 1 && key.back() == 'T' && !absl::ascii_isupper(key.front())) {
    const std::string stem = key.substr(0, key.size() - 1);
    const int position = find_parameter(parameters, stem);
    return position >= 0 ? position : find_by_custom(parameters, stem);
  }
  const std::string name = folded(key);
  // Beside an A, B is a second operand.
  if (name == "bias" && find_parameter(parameters, "A") < 0) return find_parameter(parameters, "B");
  if (name == "weight" || name == "weights") return find_parameter(parameters, "W");
  for (int i = 0; i < std::ssize(parameters); ++i) {
    const auto is_main = [](const std::string& word) { return word == "x" || word == "input" || word == "data"; };
    const auto is_result = [](const std::string& word) { return word == "y" || word == "output"; };
    const std::string formal = folded(parameters[i].name);
    if ((is_main(name) && is_main(formal)) || (is_result(name) && is_result(formal))) return i;
  }
  return -1;
}

// Keys such as a, b, c or y0, y1, y10 say their own order, which survives a tool that sorts keys.
void sort_if_numbered(std::vector<std::string>& keys) {
  if (keys.empty()) return;
  const auto stem = [](const std::string& key) { return key.substr(0, key.find_last_not_of("0123456789") + 1); };
  std::vector<std::string> sorted = keys;
  std::ranges::sort(sorted, {}, [](const std::string& key) { return std::pair(key.size(), key); });
  const bool are_numbered =
      std::ranges::all_of(keys, [&](const std::string& key) { return stem(key) == stem(keys[0]); });
  const bool are_lettered = sorted.back().size() == 1 && sorted.back()[0] - sorted.front()[0] + 1 == std::ssize(keys);
  if (are_numbered || are_lettered) keys = sorted;
}

std::string listed(const std::vector<Parameter>& parameters) {
  const auto add_name = [](std::string* out, const Parameter& parameter) { *out += parameter.name; };
  return parameters.empty() ? "none" : absl::StrJoin(parameters, ", ", add_name);
}

}  // namespace

std::string folded(const std::string& name) {
  std::string letters = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
  std::erase(letters, '_');
  return letters;
}

int find_parameter(const std::vector<Parameter>& parameters, const std::string& name) {
  auto found = std::ranges::find(parameters, name, &Parameter::name);
  if (found == parameters.end())
    found = std::ranges::find(parameters, folded(name), [](const Parameter& one) { return folded(one.name); });
  return found == parameters.end() ? -1 : static_cast<int>(found - parameters.begin());
}

std::vector<std::string> place_operands(const std::vector<Operand>& operands, std::vector<Parameter> parameters) {
  const bool is_variadic = !parameters.empty() && parameters.back().variadic;
  std::vector<std::string> keys(parameters.size() - (is_variadic ? 1 : 0));
  const auto place = [&](int position, const std::string& key) {
    keys[position] = key;
    parameters[position].taken = true;
  };

  std::vector<std::string> rest;
  for (const auto& [key, onnx_name] : operands) {
    require(!key.empty(), "a key is empty");
    const int position = find_parameter(parameters, onnx_name.empty() ? key : onnx_name);
    require(position >= 0 || onnx_name.empty(), "manifest.json calls '", key, "' '", onnx_name,
            "', but the operator has ", listed(parameters));
    if (position < 0 || parameters[position].variadic) {
      rest.push_back(key);
      continue;
    }
    require(!parameters[position].taken, "'", key, "' gives '", parameters[position].name, "' a second time");
    place(position, key);
  }
  std::erase_if(rest, [&](const std::string& key) {
    const int position = find_by_custom(parameters, key);
    const bool fits = position >= 0 && !parameters[position].taken && !parameters[position].variadic;
    if (fits) place(position, key);
    return fits;
  });

  std::vector<int> free;
  size_t required = 0;
  for (int i = 0; i < std::ssize(keys); ++i) {
    if (!parameters[i].taken) free.push_back(i);
    if (!parameters[i].taken && !parameters[i].optional) ++required;
  }
  if (rest.size() < free.size()) std::erase_if(free, [&](int i) { return parameters[i].optional; });
  if (rest.size() > free.size() && !is_variadic) {
    invalid("cannot tell which of the operator's parameters (", listed(parameters), ") '",
            rest[std::min(required, rest.size() - 1)],
            "' is: use ONNX's name, or give it as \"onnx\" in manifest.json");
  }
  if (is_variadic && free.empty()) sort_if_numbered(rest);
  for (size_t i = 0; i < rest.size(); ++i) i < free.size() ? place(free[i], rest[i]) : keys.push_back(rest[i]);
  for (const Parameter& parameter : parameters)
    require(parameter.taken || parameter.optional || parameter.variadic, "'", parameter.name, "' is missing");
  return keys;
}

}  // namespace assay
