#include "interpreter/loading/missing_operators.h"

#include <onnx/defs/schema.h>

#include <deque>

#include <set>
#include "absl/strings/str_join.h"
#include "interpreter/loading/functions.h"
#include "interpreter/loading/node_order.h"
#include "interpreter/loading/operator_lookup.h"

namespace assay {
namespace {

constexpr size_t kMostNamed = 200;

std::string name_of(const onnx::NodeProto& node) {
  return function_name(node.domain(), node.op_type(), node.overload());
}

// Some of onnxruntime's operators are left out on purpose. Empty for any other.
std::string_view way_to_a_portable_file(const FoundOperator& found) {
  if (found.domain == "com.microsoft.nchwc" || found.domain == "com.ms.internal.nhwc") {
    return "onnxruntime optimized this model for one kind of processor. To get a portable file, use the original "
           "model, or save "
           "it again with graph_optimization_level set to ORT_ENABLE_EXTENDED or lower";
  }
  if (found.schema == nullptr) return "";
  if (found.schema->attributes().contains("decoder")) {
    return "A search operator runs a whole generation loop around the graph in its attribute 'decoder'. To get a "
           "portable file, export the decoder (and any encoder) as a model of its own, without the search";
  }
  if (found.schema->attributes().contains("ep_cache_context")) {
    return "EPContext holds a graph that was compiled for one execution provider. To get a portable file, use the "
           "model that it was compiled from";
  }
  return "";
}

struct Missing {
  std::set<std::string> names;
  std::set<std::string_view> advice;
};

Missing missing_in(const onnx::ModelProto& model, FunctionFinder local_function, const Registry* own) {
  Missing missing;
  std::set<const onnx::FunctionProto*> reached;
  std::deque<Opsets> imports = {opsets_of(model)};
  std::vector<std::pair<const NodeList*, const Opsets*>> pending = {{&model.graph().node(), &imports.back()}};
  const auto add_graphs = [&](const auto& attributes, const Opsets* opsets) {
    for (const onnx::AttributeProto& attribute : attributes) {
      if (attribute.has_g()) pending.emplace_back(&attribute.g().node(), opsets);
    }
  };
  while (!pending.empty()) {
    const auto [nodes, opsets] = pending.back();
    pending.pop_back();
    for (const onnx::NodeProto& node : *nodes) {
      add_graphs(node.attribute(), opsets);
      if (const onnx::FunctionProto* function = local_function(node)) {
        if (!reached.insert(function).second) continue;
        pending.emplace_back(&function->node(), &imports.emplace_back(opsets_of(*function, *opsets)));
        add_graphs(function->attribute_proto(), &imports.back());
        continue;
      }
      const auto imported = opsets->find(canonical_domain(node.domain()));
      const FoundOperator found = find_operator(node, imported != opsets->end() ? imported->second : 1, own);
      if (found.can_run) continue;
      missing.names.insert(name_of(node));
      missing.advice.insert(way_to_a_portable_file(found));
    }
  }
  missing.advice.erase("");
  return missing;
}

}  // namespace

void refuse_missing_operator(const onnx::NodeProto& node, int opset, const onnx::ModelProto& model,
                             FunctionFinder local_function, const Registry* own) {
  std::string message = text("operator ", name_of(node), " of opset ", opset,
                             find_operator(node, opset, own).schema != nullptr ? " has no kernel" : " is unknown");
  Missing missing = missing_in(model, local_function, own);
  missing.names.erase(name_of(node));
  if (const size_t count = missing.names.size(); count > 0) {
    const auto last = std::next(missing.names.begin(), static_cast<int64_t>(std::min(count, kMostNamed)));
    message += text("; also missing: ", absl::StrJoin(missing.names.begin(), last, ", "),
                    count > kMostNamed ? text(" and ", count - kMostNamed, " more") : "");
  }
  for (const std::string_view advice : missing.advice) message += text(". ", advice);
  unsupported(message);
}

}  // namespace assay
