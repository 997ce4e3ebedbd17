#pragma once

#include "conformance/comparison/sampling/spread.h"
#include "reference_ops/bounds/derive.h"
#include "reference_ops/bounds/node_noise.h"

namespace assay {

// The kinds of perturbed run, in the order in which they are made.
enum class Round {
  kSmooth,  // noise alone: every step keeps its exact result
  kFlips,   // noise, and values near a step are pushed across it: how far apart honest backends usually end up
  kReach,   // the same with far longer pushes, at kinks too: which elements can move at all
  kOpen,    // no noise, but other values and orders where ONNX leaves them open
};

struct Perturbation {
  Round round;
  int run;
  // Leave alone a few whole numbers at a step. They are sizes or indices, which backends compute exactly.
  bool spare_sizes = false;
};

// One execution of a node in the unperturbed run, and how other runs perturb the same execution.
class Site {
 public:
  struct Facts {
    uint64_t number;
    bool is_noted;   // it meets an open point that has no readings
    bool is_buried;  // see Survey
    bool narrows;    // a result that its type cannot hold becomes infinite
    // An earlier result has overflowed so, and IEEE 754 decides what comes of it.
    bool follows_overflow;
    bool rounds_again;  // even a result that is only copied gets the noise of rounding
  };

  // `node` has run unperturbed, and `allowances` holds what `estimate_noise` gave for each output.
  Site(const Node& node, const std::vector<Allowance>& allowances, const Facts& facts);

  void run(Node& node, const Kernel& kernel, const Readings& readings, const Perturbation& how);

  // The type of a result that is too large for it, if there is one.
  std::optional<ElementType> overflowing_type() const { return overflowing_type_; }
  // These two hold once the smooth round is over.
  bool may_flip() const;
  bool may_bend() const;
  bool has_open_elements() const;
  bool has_open_shape() const;

 private:
  struct Output {
    Noise noise;
    // For integers, the steps by which each may be off. Infinite, for any type, where an element is open.
    std::optional<Array<double>> allowed;
    bool has_steps = false;
    bool has_open_elements = false;
    bool is_wholly_open = false;
    Value centre;  // kept only for a step and for open elements
  };

  // An input of a step or a kink.
  struct Watched {
    int input;
    Spread smooth;
    Spread flipped;
  };

  Output describe_output(const Node& node, int i, const Allowance& allowance);
  Array<double> push_lengths(const Watched& input, const Perturbation& how) const;
  bool run_pushed(Node& node, const Kernel& kernel, const Readings& readings, const Perturbation& how) const;
  void perturb_output(Node& node, int i, const Perturbation& how) const;
  bool has_moved_inputs() const;

  Facts facts_;
  bool is_step_;
  bool is_quantizer_ = false;  // with a fixed scale
  bool has_nonfinite_input_ = false;
  std::optional<ElementType> overflowing_type_;
  std::vector<Output> outputs_;
  std::vector<Watched> watched_;
};

// A backend may skip a conversion between floating types, so it does not round here, and gets noise like any result.
// Says whether the node, which has run, is such a conversion.
bool undo_conversion(Node& node);

// A step rounds its operands, and so would make infinite what a backend keeps in a wider type. If the node, which has
// run, is a step with such a 16-bit operand, this runs it again on float32.
void keep_operands_wide(Node& node, const Kernel& kernel, const Readings& readings);

// Makes infinite what the node's floating results' types cannot hold.
void narrow_results(Node& node);

}  // namespace assay
