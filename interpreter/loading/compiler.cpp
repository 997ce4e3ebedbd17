#include "interpreter/loading/compiler.h"

#include <onnx/defs/schema.h>

#include "interpreter/common/nesting.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/attributes.h"
#include "interpreter/loading/functions.h"
#include "interpreter/loading/gradient.h"
#include "interpreter/loading/missing_operators.h"
#include "interpreter/loading/node_order.h"
#include "interpreter/loading/operator_lookup.h"
#include "interpreter/loading/scope.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Functions that call each other with ever new attributes can multiply without end.
constexpr int64_t kMaxFunctionNodes = 10'000'000;

// What the nodes of one graph or function, and of its subgraphs, are compiled against.
struct Context {
  Opsets opsets;
  ProtoSource source;
  int depth = 0;
};

// A local function, compiled for one set of attributes.
struct Instance {
  std::shared_ptr<const Graph> body;
  int levels = 0;  // of nesting that a call adds
};

// The position of a list of integers that stands among the attributes, though it is the required input that the node
// lacks; or -1.
int misplaced_input(const onnx::NodeProto& node, const onnx::OpSchema& schema) {
  if (node.input_size() >= std::min<int>(schema.min_input(), schema.inputs().size()) || has_function_body(schema))
    return -1;
  const std::string& name = schema.inputs()[node.input_size()].GetName();
  for (int i = 0; i < node.attribute_size(); ++i) {
    if (node.attribute(i).name() == name && node.attribute(i).type() == onnx::AttributeProto::INTS) return i;
  }
  return -1;
}

// Where a subgraph reads a name and only later defines it, sorting its nodes would swap an outer value for an inner
// one.
void refuse_read_before_hiding(const NodeList& nodes, const Scope& scope) {
  std::set<std::string_view> read;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : names_read(nodes[i])) read.insert(name);
    for (const std::string& output : nodes[i].output()) {
      require(!read.contains(output) || scope.defines(output) || !scope.is_visible(output), describe_node(nodes[i], i),
              ": '", output,
              "' is read before this node defines it, and is also a value of an outer graph; either could be meant");
    }
  }
}

// Domain, name and overload, apart: each may hold dots and colons.
using FunctionKey = std::tuple<std::string, std::string, std::string>;

class Compiler {
 public:
  Compiler(const onnx::ModelProto& model, LoadOptions options, NoteLog& notes)
      : model_(model), options_(std::move(options)), notes_(notes) {}

  void add_local_functions() {
    for (const onnx::FunctionProto& function : model_.functions()) {
      const FunctionKey key(canonical_domain(function.domain()), function.name(), function.overload());
      require(local_functions_.emplace(key, &function).second, "function '",
              function_name(function.domain(), function.name(), function.overload()), "' is defined twice");
      note_repeated_imports(function.opset_import());
    }
  }

  void note_repeated_imports(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
    std::map<std::string, int64_t> versions;
    for (const onnx::OperatorSetIdProto& import : imports) {
      const auto& [domain, first] = *versions.emplace(canonical_domain(import.domain()), import.version()).first;
      if (first == import.version()) continue;
      deviation("", text("domain '", domain.empty() ? "ai.onnx" : domain, "' is imported twice, at versions ", first,
                         " and ", import.version(),
                         "; the higher one is used, as onnx.proto specifies, but a runtime may use the last one"));
    }
  }

  std::shared_ptr<const Graph> compile_graph(const onnx::GraphProto& proto, Scope* outer, const Context& context) {
    auto graph = std::make_shared<Graph>();
    Scope scope(*graph, outer);
    if (proto.name().empty()) deviation("", "a graph has no name");
    for (const onnx::ValueInfoProto& input : proto.input()) {
      graph->inputs.push_back({input.name(), type_from_proto(input.type())});
      graph->input_slots.push_back(scope.define(input.name()));
    }
    std::set<std::string_view> initialized;
    const auto initialize = [&](const std::string& name, const Tensor& value) {
      const bool is_input = initialized.insert(name).second && scope.defines(name);
      graph->initializers.emplace_back(is_input ? scope.read(name) : scope.define(name), value);
    };
    for (const auto& dense : proto.initializer()) initialize(dense.name(), tensor_from_proto(dense, context.source));
    for (const auto& sparse : proto.sparse_initializer())
      initialize(sparse.values().name(), tensor_from_proto(sparse, context.source));
    // Before version 4 of the format, a subgraph too had to list its initializers as inputs.
    while (outer != nullptr && !graph->inputs.empty() && initialized.contains(graph->inputs.back().name)) {
      graph->inputs.pop_back();
      graph->input_slots.pop_back();
    }
    add_steps(proto.node(), *graph, scope, context);
    for (const onnx::ValueInfoProto& output : proto.output()) {
      graph->outputs.push_back({output.name(), type_from_proto(output.type())});
      graph->output_slots.push_back(at_place("an output of the graph", [&] { return scope.keep(output.name()); }));
    }
    scope.finish();
    return graph;
  }

  std::shared_ptr<const Graph> compile_function(const std::shared_ptr<const onnx::FunctionProto>& function,
                                                const Context& caller) {
    function_nodes_ += function->node_size();
    if (function_nodes_ > kMaxFunctionNodes) over_limit("functions expand to more than ", kMaxFunctionNodes, " nodes");
    auto graph = std::make_shared<Graph>();
    graph->frame_size = 1;  // never 0, which marks a subgraph
    Scope scope(*graph, nullptr);
    for (const std::string& input : function->input()) {
      graph->inputs.push_back({input});
      graph->input_slots.push_back(scope.define(input));
    }
    add_steps(function->node(), *graph, scope,
              {opsets_of(*function, caller.opsets), {function, caller.source.folder}, caller.depth + 1});
    for (const std::string& output : function->output()) {
      graph->outputs.push_back({output});
      // A body may leave out an optional output that its caller does not ask for.
      if (!scope.defines(output)) scope.define(output);
      graph->output_slots.push_back(scope.keep(output));
    }
    scope.finish();
    return graph;
  }

 private:
  void deviation(const std::string& node, std::string_view message) { notes_.add(NoteKind::kDeviation, node, message); }

  void reach_depth(int depth) {
    if (depth > options_.max_depth) {
      over_limit("subgraphs and functions nest more than ", options_.max_depth, " deep (--max-depth)");
    }
    if (depth > kDeepestNesting) over_limit("subgraphs and functions nest more than ", kDeepestNesting, " deep");
    deepest_ = std::max(deepest_, depth);
  }

  void add_steps(const NodeList& nodes, Graph& graph, Scope& scope, const Context& context) {
    reach_depth(context.depth);
    const std::vector<int> order = execution_order(nodes);
    if (!std::ranges::is_sorted(order)) {
      refuse_read_before_hiding(nodes, scope);
      deviation("", "nodes are not in topological order");
    }
    scope.reserve(nodes.size());
    for (const int position : order) {
      // In a large graph, defining the outputs would otherwise wait for memory.
      for (const std::string& output : nodes[position].output()) graph.slots.prefetch(output);
      Step& step = graph.steps.emplace_back();
      step.position = position;
      step.spec.label = describe_node(nodes[position], position);
      try {
        fill_step(nodes[position], step, scope, context);
        // Gradient is left without one, because it needs the other nodes.
        if (!step.kernel) {
          step.kernel =
              gradient_kernel(nodes, step, scope, [&](const auto& part) { return compile_function(part, context); });
        }
      } catch (...) {
        rethrow_at(step.spec.label);
      }
    }
  }

  void fill_step(const onnx::NodeProto& node, Step& step, Scope& scope, const Context& context) {
    step.spec.op = node.op_type();
    step.spec.domain = canonical_domain(node.domain());
    for (const std::string& input : node.input()) step.inputs.push_back({input.empty() ? kNoSlot : scope.read(input)});

    if (const onnx::FunctionProto* local = local_function(node)) {
      check_local_call(*local, node, [&](std::string_view message) { deviation(step.spec.label, message); });
      const std::vector<std::string_view> captured = captured_arguments(node);
      if (!captured.empty()) step.inputs.resize(local->input_size(), {kNoSlot});
      for (const std::string_view name : captured) step.inputs.push_back({scope.read(std::string(name))});
      step.kernel = [body = instantiate(*local, node, context)](Node& call) { call_function(*body, call); };
    } else {
      bind_operator(node, step, scope, context);
    }

    for (const std::string& output : node.output()) {
      if (!scope.defines(output) && scope.is_visible(output))
        deviation(step.spec.label, text("'", output, "' shadows a value of an outer graph"));
      step.outputs.push_back(output.empty() ? kNoSlot : scope.define(output));
    }
  }

  const onnx::FunctionProto* local_function(const onnx::NodeProto& call) const {
    const auto found =
        local_functions_.find(FunctionKey(canonical_domain(call.domain()), call.op_type(), call.overload()));
    return found != local_functions_.end() ? found->second : nullptr;
  }

  // By the functions' own nodes. A graph that is passed to a function may call it again, and that is no recursion.
  bool calls_itself(const onnx::FunctionProto& function) const {
    std::set<const onnx::FunctionProto*> reached;
    std::vector<const NodeList*> pending = {&function.node()};
    while (!pending.empty()) {
      const NodeList& nodes = *pending.back();
      pending.pop_back();
      for (const onnx::NodeProto& node : nodes) {
        const onnx::FunctionProto* callee = local_function(node);
        if (callee != nullptr && reached.insert(callee).second) pending.push_back(&callee->node());
        for (const auto& attribute : node.attribute()) pending.push_back(&attribute.g().node());
      }
    }
    return reached.contains(&function);
  }

  // Calls with equal attributes share one compiled body.
  std::shared_ptr<const Graph> instantiate(const onnx::FunctionProto& function, const onnx::NodeProto& call,
                                           const Context& context) {
    std::string arguments;
    for (const auto& attribute : call.attribute())
      arguments += text(attribute.ByteSizeLong(), ":", attribute.SerializeAsString());
    Instance& instance = instances_[{&function, opsets_of(function, context.opsets), arguments}];
    if (!instance.body) {
      const bool outermost = calling_.insert(&function).second;
      require(outermost || !calls_itself(function), "function '", function.name(), "' calls itself");
      const int before = std::exchange(deepest_, context.depth);
      instance.body = compile_function(bind_local_call(function, call), context);
      instance.levels = std::exchange(deepest_, before) - context.depth;
      if (outermost) calling_.erase(&function);
    }
    reach_depth(context.depth + instance.levels);
    return instance.body;
  }

  void bind_operator(const onnx::NodeProto& node, Step& step, Scope& scope, const Context& context) {
    NodeSpec& spec = step.spec;
    const auto deviates = [&](std::string_view message) { deviation(spec.label, message); };
    const auto imported = context.opsets.find(spec.domain);
    if (imported == context.opsets.end()) {
      require(!spec.domain.empty(),
              "the model imports no opset, so the operator's version is unknown; it may be truncated");
      deviates(text("the model does not import domain '", spec.domain, "'; version 1 is assumed"));
    }
    const int opset = imported != context.opsets.end() ? imported->second : 1;
    check_opset_is_known(spec.domain, opset);

    const auto [domain, schema, entry, version, can_run] = find_operator(node, opset, options_.operators.get());
    if (!can_run) {
      refuse_missing_operator(
          node, opset, model_, [&](const onnx::NodeProto& call) { return local_function(call); },
          options_.operators.get());
    }
    if (std::exchange(spec.domain, domain) != domain) deviates(text("the operator belongs in domain ", domain));
    spec.version = version;
    if (schema != nullptr) {
      spec.label = describe_node(node, step.position, spec.version);
      if (spec.version > opset)
        deviates(text("the operator was introduced in opset ", spec.version, ", but the model imports ", opset));
      if (schema->deprecated()) deviates("the operator is deprecated");
      if (const int misplaced = misplaced_input(node, *schema); misplaced >= 0) {
        const onnx::AttributeProto& list = node.attribute(misplaced);
        deviates(text("input '", list.name(), "' is given as an attribute"));
        step.inputs.push_back({scope.add_constant(make_vector({list.ints().begin(), list.ints().end()}))});
        onnx::NodeProto repaired = node;
        repaired.add_input(list.name());
        repaired.mutable_attribute()->DeleteSubrange(misplaced, 1);
        return bind_operator(repaired, step, scope, context);
      }
      check_arity(node, *schema, deviates);
      step.signature = &signature_of(*schema);
    }

    const Context inner{context.opsets, context.source, context.depth + 1};
    spec.attributes = read_attributes(
        node, schema, context.source,
        [&](const onnx::GraphProto& body) -> std::shared_ptr<const Subgraph> {
          return compile_graph(body, &scope, inner);
        },
        deviates);

    const bool has_body = schema != nullptr && has_function_body(*schema);
    if (has_body && (entry == nullptr || options_.prefer_function_bodies)) {
      step.kernel = function_body_kernel(node, *schema, opset, context);
    } else if (entry != nullptr) {
      step.kernel = entry->kernel;
    }
  }

  // ONNX builds a body from the types and shapes of the inputs, which are known only when the node runs.
  Kernel function_body_kernel(const onnx::NodeProto& call, const onnx::OpSchema& schema, int opset,
                              const Context& context) const {
    LoadOptions options = options_;
    options.strict = options.prefer_function_bodies = false;
    return [&call, &schema, opset, context, options](Node& node) {
      NoteLog ignored(false);
      Compiler compiler(onnx::ModelProto::default_instance(), options, ignored);
      call_function(*compiler.compile_function(function_body(schema, opset, call, node), context), node);
    };
  }

  const onnx::ModelProto& model_;
  LoadOptions options_;
  NoteLog& notes_;
  std::map<FunctionKey, const onnx::FunctionProto*> local_functions_;
  std::map<std::tuple<const onnx::FunctionProto*, Opsets, std::string>, Instance> instances_;
  std::set<const onnx::FunctionProto*> calling_;
  int64_t function_nodes_ = 0;
  int deepest_ = 0;
};

}  // namespace

std::shared_ptr<const Graph> compile_model(const std::shared_ptr<const onnx::ModelProto>& model,
                                           const LoadOptions& options, const std::filesystem::path& folder,
                                           NoteLog& notes) {
  Compiler compiler(*model, options, notes);
  compiler.note_repeated_imports(model->opset_import());
  compiler.add_local_functions();
  return compiler.compile_graph(model->graph(), nullptr, {opsets_of(*model), {model, folder}});
}

}  // namespace assay
