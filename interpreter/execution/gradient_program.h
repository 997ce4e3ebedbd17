#pragma once

#include "interpreter/execution/graph.h"

namespace assay {

// A Gradient node, with all that it differentiates, as straight code over registers.
struct GradientProgram {
  // One step of the differentiated function. Its operands and results are registers.
  struct Instruction {
    enum class Kind {
      kRun,            // a node that no variable reaches: any operator, in its own types
      kRecord,         // a node that goes on the tape
      kVariable,       // starts a variable at the operand's value
      kDifferentiate,  // of the first operand with respect to the others
    };

    Kind kind;
    std::vector<int> operands;
    std::vector<int> results;
    std::shared_ptr<const Graph> node;  // as a function of that one node
    std::string label;
  };

  void run(Node& node) const;

  std::vector<Instruction> instructions;
  std::vector<int> inputs;  // a register for each input of the step
  std::vector<int> outputs;
  int registers = 0;
};

}  // namespace assay
