#include "conformance/generation/graphs/catalog.h"

#include <onnx/defs/parser.h>

#include <mutex>

#include "absl/strings/str_split.h"
#include "conformance/generation/coverage.h"
#include "conformance/generation/draft_model.h"
#include "interpreter/loading/functions.h"

namespace assay {
namespace {

constexpr int kMostRepeats = 10;

std::vector<onnx::GraphProto> parse_idioms() {
  onnx::OnnxParser parser(
#include "generation/graphs/idioms.txt.inc"
  );
  std::vector<onnx::GraphProto> graphs;
  while (!parser.EndOfInput()) {
    const auto status = parser.Parse(graphs.emplace_back());
    require(status.IsOK(), "idioms.txt: ", status.ErrorMessage());
  }
  return graphs;
}

const std::vector<onnx::GraphProto>& all_idioms() {
  static const std::vector<onnx::GraphProto> kIdioms = parse_idioms();
  return kIdioms;
}

std::map<IdiomKind, std::vector<const onnx::GraphProto*>> sort_idioms() {
  using enum IdiomKind;
  std::map<IdiomKind, std::vector<const onnx::GraphProto*>> sorted;
  for (const onnx::GraphProto& idiom : all_idioms()) {
    const IdiomKind kind = idiom.name().starts_with("sizes_")  ? kSizes
                           : idiom.name().starts_with("same_") ? kSame
                                                               : kPattern;
    sorted[kind].insert(sorted[kind].end(), kind == kPattern ? 1 + idiom.node_size() : 1, &idiom);
  }
  return sorted;
}

std::map<std::string, int> count_mentions() {
  std::map<std::string, int> mentions;
  for (const onnx::GraphProto& idiom : all_idioms()) {
    for (const onnx::NodeProto& node : idiom.node()) {
      for (const std::string& name : alternatives_of(node)) ++mentions[name];
    }
  }
  return mentions;
}

}  // namespace

bool Operator::takes_data(int input) const {
  // The further inputs of an operator that may be random set its distribution.
  if (traits->random.possible() && input > 0) return false;
  return !traits->shapes.has(input) && !traits->lengths.has(input) && !traits->positions.has(input) &&
         std::ranges::count(traits->indices, input, &IndexInput::input) == 0;
}

bool Operator::takes_first(const std::string& type) const {
  return std::ranges::binary_search(form.first().types, type, {}, &OperatorForm::Type::spelling);
}

Catalog::Catalog(int opset) {
  std::map<std::string, int> mentions = count_mentions();
  for (const onnx::OpSchema* schema : current_schemas(false, false)) {
    const std::string& name = schema->Name();
    if (!schema->domain().empty() || find_schema("", name, opset) != schema) continue;
    const Traits& traits = traits_of(name);
    if (traits.random.always()) continue;
    const Operator* op = &(operators_[name] = {schema, form_of(*schema), &traits, &Recipes::find(name)});
    all_.push_back(op);
    const auto join = [&](const char* group, bool belongs) {
      Operators& members = groups_[group];
      if (belongs) members.insert(members.end(), std::min(1 + mentions[name], kMostRepeats), op);
    };
    join("Operator", !op->form.inputs.empty());
    join("Elementwise", traits.elementwise);
    join("Mover", traits.copies.has(0) && !traits.elementwise);
    join("Weighted", !traits.weights.empty() && !traits.quantizes && !traits.dequantizes);
    if (has_function_body(*schema)) functions_.push_back(op);
  }
}

const Catalog& Catalog::at(int opset) {
  static std::mutex mutex;
  static std::map<int, std::unique_ptr<Catalog>> catalogs;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Catalog>& catalog = catalogs[opset];
  if (!catalog) catalog.reset(new Catalog(opset));
  return *catalog;
}

const Operator* Catalog::find(std::string_view name) const {
  const auto found = operators_.find(name);
  return found == operators_.end() ? nullptr : &found->second;
}

const std::vector<const onnx::GraphProto*>& idioms(IdiomKind kind) {
  static const auto kSorted = sort_idioms();
  return kSorted.at(kind);
}

std::vector<std::string> alternatives_of(const onnx::NodeProto& node) { return absl::StrSplit(node.op_type(), '_'); }

}  // namespace assay
