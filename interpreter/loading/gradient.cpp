#include "interpreter/loading/gradient.h"

#include <algorithm>
#include <map>
#include <set>

#include "interpreter/common/status.h"
#include "interpreter/execution/gradient_program.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/training/tape.h"

namespace assay {
namespace {

using Instruction = GradientProgram::Instruction;

// Each order multiplies the work.
constexpr int kMaxOrder = 4;
constexpr int64_t kMaxInstructions = 1'000'000;

std::vector<std::string_view> names_in(const onnx::NodeProto& node, std::string_view attribute_name) {
  std::vector<std::string_view> names;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() != attribute_name) continue;
    names.assign(attribute.strings().begin(), attribute.strings().end());
    if (attribute.has_s()) names.emplace_back(attribute.s());
  }
  return names;
}

// Turns a Gradient node, and those that it differentiates in turn, into one straight program.
class Tracer {
 public:
  Tracer(const NodeList& nodes, Step& step, Scope& scope, FunctionCompiler compile)
      : nodes_(nodes), order_(execution_order(nodes)), step_(step), scope_(scope), compile_(compile) {
    for (const onnx::NodeProto& node : nodes) computed_.insert(node.output().begin(), node.output().end());
  }

  GradientProgram trace() && {
    program_.inputs = new_registers(std::ssize(step_.inputs), false);
    program_.outputs = trace_gradient(nodes_[step_.position], std::vector(program_.inputs), {}, 1);
    return std::move(program_);
  }

 private:
  using Registers = std::map<std::string_view, int>;

  std::vector<int> new_registers(int64_t count, bool on_tape) {
    std::vector<int> registers(count);
    for (int& index : registers) index = program_.registers++;
    on_tape_.resize(program_.registers, on_tape);
    return registers;
  }

  std::vector<int> emit(Instruction instruction, int64_t results) {
    if (std::ssize(program_.instructions) == kMaxInstructions)
      over_limit("the differentiated graph has more than ", kMaxInstructions, " nodes");
    instruction.results = new_registers(results, instruction.kind != Instruction::Kind::kRun);
    return program_.instructions.emplace_back(std::move(instruction)).results;
  }

  int read(std::string_view name, const Registers& known) {
    if (const auto found = known.find(name); found != known.end()) return found->second;
    const auto [captured, is_new] = captured_.emplace(name, program_.registers);
    if (is_new) {
      step_.inputs.push_back({scope_.read(std::string(name))});
      program_.inputs.push_back(new_registers(1, false)[0]);
    }
    return captured->second;
  }

  // The nodes that `y` needs when the `given` values are known, in an order in which they can run.
  std::vector<int> nodes_leading_to(std::string_view y, const Registers& given) const {
    std::set<std::string_view> needed{y};
    std::vector<int> positions;
    const auto is_needed = [&](const std::string& name) { return needed.contains(name) && !given.contains(name); };
    for (auto position = order_.rbegin(); position != order_.rend(); ++position) {
      if (std::ranges::none_of(nodes_[*position].output(), is_needed)) continue;
      positions.push_back(*position);
      for (const std::string_view name : names_read(nodes_[*position])) needed.insert(name);
    }
    return {positions.rbegin(), positions.rend()};
  }

  std::vector<int> trace_gradient(const onnx::NodeProto& node, const std::vector<int>& arguments, Registers given,
                                  int order) {
    if (order > kMaxOrder) over_limit("Gradient nodes differentiate each other more than ", kMaxOrder, " deep");
    const std::vector<std::string_view> y = names_in(node, "y");
    std::vector<std::string_view> names = names_in(node, "xs");
    const int64_t variables = std::ssize(names);
    for (const std::string_view name : names_in(node, "zs")) names.push_back(name);
    require(y.size() == 1, "attribute 'y' must name one tensor");
    require(names.size() == arguments.size(), "it has ", arguments.size(), " inputs, but 'xs' and 'zs' name ",
            names.size());
    require(node.output_size() <= variables, "it has ", node.output_size(), " outputs, but 'xs' names ", variables);
    require(std::set(names.begin(), names.end()).size() == names.size(), "'xs' and 'zs' name a tensor twice");

    std::vector<int> operands(1);
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      check_is_local(std::string(names[i]));
      given[names[i]] = i < variables ? emit({Instruction::Kind::kVariable, {arguments[i]}}, 1)[0] : arguments[i];
      if (i < variables) operands.push_back(given[names[i]]);
    }
    Registers known = given;
    for (const int position : nodes_leading_to(y[0], given)) {
      const std::string label = describe_node(nodes_[position], position);
      const std::vector<int> results = at_place(label, [&] { return trace_node(position, known, given, order); });
      for (int i = 0; i < nodes_[position].output_size(); ++i) known.emplace(nodes_[position].output(i), results[i]);
    }
    operands[0] = read(y[0], known);
    return emit({Instruction::Kind::kDifferentiate, operands}, variables);
  }

  // Nodes of an outer graph are out of sight here, so a dependence that ran through them would be lost.
  void check_is_local(const std::string& name) const {
    if (computed_.contains(name) || scope_.defines(name)) return;
    require(scope_.is_visible(name), "'", name, "' in 'xs' or 'zs' is not defined");
    unsupported("'", name, "' in 'xs' or 'zs' belongs to an outer graph");
  }

  std::vector<int> trace_node(int position, const Registers& known, const Registers& given, int order) {
    const onnx::NodeProto& node = nodes_[position];
    std::vector<std::string_view> names = names_read(node);
    const auto read_all = [&] {
      std::vector<int> operands;
      operands.reserve(names.size());
      for (const std::string_view name : names) operands.push_back(read(name, known));
      return operands;
    };
    const std::string op = qualified_name(node.domain(), node.op_type());
    if (op == kGradientOperator) return trace_gradient(node, read_all(), given, order + 1);

    Instruction instruction{Instruction::Kind::kRecord, read_all(), {}, nullptr, describe_node(node, position)};
    const bool varies = std::ranges::any_of(instruction.operands, [&](int index) { return on_tape_[index]; });
    if (varies && !is_differentiable(op))
      unsupported("it cannot be differentiated: Gradient covers elementwise arithmetic and MatMul");
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    instruction.node = compile_(as_function(node, names));
    if (!varies) {
      instruction.kind = Instruction::Kind::kRun;
      instruction.operands = read_all();
    } else {
      if (instruction.node->steps[0].signature == nullptr) unsupported("a function cannot be differentiated");
      if (names_an_axis(node)) unsupported("broadcasting by attribute 'axis' cannot be differentiated");
      require(std::ssize(instruction.operands) == node.input_size(), "an input is missing");
    }
    return emit(std::move(instruction), node.output_size());
  }

  static bool names_an_axis(const onnx::NodeProto& node) {
    return std::ranges::any_of(node.attribute(), [](const auto& attribute) { return attribute.name() == "axis"; });
  }

  static std::shared_ptr<const onnx::FunctionProto> as_function(const onnx::NodeProto& node,
                                                                const std::vector<std::string_view>& inputs) {
    auto function = std::make_shared<onnx::FunctionProto>();
    for (const std::string_view input : inputs) function->add_input(std::string(input));
    *function->mutable_output() = node.output();
    *function->add_node() = node;
    return function;
  }

  const NodeList& nodes_;
  std::vector<int> order_;
  Step& step_;
  Scope& scope_;
  FunctionCompiler compile_;
  std::set<std::string_view> computed_;
  Registers captured_;
  std::vector<bool> on_tape_;
  GradientProgram program_;
};

}  // namespace

Kernel gradient_kernel(const NodeList& nodes, Step& step, Scope& scope, FunctionCompiler compile) {
  return [program = Tracer(nodes, step, scope, compile).trace()](Node& node) { program.run(node); };
}

}  // namespace assay
