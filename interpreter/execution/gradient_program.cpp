#include "interpreter/execution/gradient_program.h"

#include "interpreter/status.h"
#include "reference_ops/core/time_limit.h"
#include "reference_ops/training/tape.h"

namespace assay {
namespace {

using Instruction = GradientProgram::Instruction;

// One run of a program.
class Differentiation {
 public:
  Differentiation(const GradientProgram& program, Node& node)
      : program_(program),
        node_(node),
        values_(program.registers),
        variables_(program.registers),
        types_(program.registers) {}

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
    if (!variables_[index]) define(index, tape_.constant(values_[index].tensor()), values_[index].tensor().type());
    return *variables_[index];
  }

  void define(int index, Variable value, ElementType declared) {
    variables_[index] = value;
    types_[index] = declared;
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
      define(instruction.results[0], apply_operator("Identity", operands), types_[instruction.operands[0]]);
    } else if (instruction.kind == Instruction::Kind::kRecord) {
      const NodeSpec& spec = instruction.node->steps[0].spec;
      const Variable result = apply_operator(spec.op, operands, spec.attributes);
      const ElementType type = types_[instruction.operands[0]];
      // Else a Relu could be shut in the graph and open here.
      if (node_.precision() == Precision::kDeclared) tape_.round(result, type);
      define(instruction.results[0], result, type);
    } else {
      if (operands[0].value().size() > 1) node_.unspecified("y has several elements, and their sum is differentiated");
      const std::vector<Variable> gradients = tape_.gradients(operands[0], {operands.begin() + 1, operands.end()});
      for (size_t i = 0; i < gradients.size(); ++i)
        define(instruction.results[i], gradients[i], types_[instruction.operands[i + 1]]);
    }
  }

  const GradientProgram& program_;
  Node& node_;
  Tape tape_;
  std::vector<Value> values_;
  std::vector<std::optional<Variable>> variables_;
  std::vector<ElementType> types_;
};

}  // namespace

void GradientProgram::run(Node& node) const { Differentiation(*this, node).run(); }

}  // namespace assay
