#include "interpreter/execution/gradient_program.h"

#include "interpreter/common/status.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/training/tape.h"

namespace assay {
namespace {

using Instruction = GradientProgram::Instruction;

// One run of a program.
class Differentiation {
 public:
  Differentiation(const GradientProgram& program, Node& node)
      : program_(program), node_(node), values_(program.registers), variables_(program.registers) {}

  void run() {
    for (int i = 0; i < node_.input_count(); ++i) {
      if (node_.has_input(i)) values_[program_.inputs[i]] = node_.value(i);
    }
    for (int i = 0; i < std::ssize(program_.outputs); ++i) {
      require(is_floating(node_.input(i).type()), "input ", i, " is ", node_.input(i).type(),
              ", which has no gradient");
    }
    for (const Instruction& instruction : program_.instructions) {
      check_time();
      at_place(instruction.label, [&] { execute(instruction); });
    }
    for (int i = 0; i < std::ssize(program_.outputs); ++i)
      node_.output(i, variable(program_.outputs[i]).value().declared_as(node_.input(i).type()));
    if (tape_.met_kink) node_.unspecified("at 0, the derivative of Abs and Relu is 0, and that of LeakyRelu is alpha");
  }

 private:
  Variable variable(int index) {
    if (!variables_[index]) variables_[index] = tape_.constant(values_[index].tensor());
    return *variables_[index];
  }

  // A recorded node's result, from the graph's own values and rounded as there.
  Tensor as_in_graph(const NodeSpec& spec, const std::vector<int>& registers) const {
    Tape scratch;
    std::vector<Variable> operands;
    operands.reserve(registers.size());
    for (const int index : registers) operands.push_back(scratch.constant(values_[index].tensor()));
    const Tensor result =
        apply_operator(spec.op, operands, spec.attributes).value().declared_as(values_[registers[0]].element_type());
    return node_.precision() == Precision::kDeclared ? rounded(result) : result;
  }

  void execute(const Instruction& instruction) {
    if (instruction.kind == Instruction::Kind::kRun) {
      std::vector<Value> inputs;
      inputs.reserve(instruction.operands.size());
      for (const int index : instruction.operands) inputs.push_back(values_[index]);
      std::vector<Value> outputs = node_.run(*instruction.node, std::move(inputs));
      for (size_t i = 0; i < outputs.size(); ++i) values_[instruction.results[i]] = std::move(outputs[i]);
      return;
    }
    std::vector<Variable> operands;
    operands.reserve(instruction.operands.size());
    for (const int index : instruction.operands) operands.push_back(variable(index));
    if (instruction.kind == Instruction::Kind::kVariable) {
      variables_[instruction.results[0]] = apply_operator("Identity", operands);
      values_[instruction.results[0]] = values_[instruction.operands[0]];
    } else if (instruction.kind == Instruction::Kind::kRecord) {
      const NodeSpec& spec = instruction.node->steps[0].spec;
      // The tape is unrounded, but a kink is a step: a Relu that is shut in the graph must not be open here.
      if (traits_of(spec).kink_at_zero) tape_.adopt_signs(operands[0], values_[instruction.operands[0]].tensor());
      variables_[instruction.results[0]] = apply_operator(spec.op, operands, spec.attributes);
      values_[instruction.results[0]] = as_in_graph(spec, instruction.operands);
    } else {
      if (operands[0].value().size() > 1) node_.unspecified("y has several elements, and their sum is differentiated");
      const std::vector<Variable> gradients = tape_.gradients(operands[0], {operands.begin() + 1, operands.end()});
      for (size_t i = 0; i < gradients.size(); ++i) {
        variables_[instruction.results[i]] = gradients[i];
        values_[instruction.results[i]] =
            converted(gradients[i].value(), values_[instruction.operands[i + 1]].element_type());
      }
    }
  }

  const GradientProgram& program_;
  Node& node_;
  Tape tape_;
  std::vector<Value> values_;
  std::vector<std::optional<Variable>> variables_;
};

}  // namespace

void GradientProgram::run(Node& node) const { Differentiation(*this, node).run(); }

}  // namespace assay
