#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/recurrent/activation.h"

// What RNN, GRU and LSTM share: layouts, directions, sequence lengths, and the walk through time.
namespace assay {

// One time step in one direction, for the whole batch. A cell updates `states` from the rest.
struct TimeStep {
  int64_t direction;
  int64_t batch;
  int64_t hidden;
  std::span<const Activation> activations;
  Array<double> gates;                // [batch, gates * hidden]: the input times W, plus its bias
  std::vector<Array<double>> states;  // each [batch, hidden]: the hidden state, then LSTM's cell state
  Tensor weights;                     // R transposed: [hidden, gates * hidden]
  Array<const double> bias;           // R's: [gates * hidden]
  Ints running;                       // the entries of the batch whose sequences have not ended
  Ints times;                         // where in its sequence each of them is

  // The share of batch entry `b`, in `count` gates from `first` on or in an array of rows.
  std::span<double> gate(int64_t b, int64_t first, int64_t count = 1) const {
    return row(gates, b).subspan(first * hidden, count * hidden);
  }
  static std::span<double> row(const Array<double>& rows, int64_t b) {
    return rows.span(b * rows.shape()[1], rows.shape()[1]);
  }
  // `state` [batch, hidden] times the columns of R that belong to `count` gates from `first` on, plus their bias.
  Array<double> recur(const Tensor& state, int64_t first, int64_t count) const;
  // On several threads at once.
  void for_each_running(FunctionRef<void(int64_t b)> update) const;
};

struct CellKind {
  int64_t gates;
  int states;
  std::vector<std::string> activations;  // the defaults
};

inline const CellKind kRnnCell = {1, 1, {"Tanh"}};
inline const CellKind kGruCell = {3, 1, {"Sigmoid", "Tanh"}};
inline const CellKind kLstmCell = {4, 2, {"Sigmoid", "Tanh", "Tanh"}};

// The order of the gates in W, R and B.
namespace gru {
enum Gate { kUpdate, kReset, kCandidate };
}
namespace lstm {
// Open points, of two readings each.
inline constexpr std::string_view kCoupling =
    "coupled gates are taken to mean that the forget gate is 1 minus the input gate";
inline constexpr std::string_view kCellClipping =
    "'clip' bounds the input of every activation, the cell state's included";

enum Gate { kInput, kOutput, kForget, kCandidate };
inline constexpr int kPeepholeInput = 7;
}  // namespace lstm

struct RecurrentOperands {
  Tensor x, w, r;
};

// The first three inputs, or the values for which they stand where the operator is quantized.
RecurrentOperands recurrent_operands(const Node& node);

// Reads the inputs X, W, R, B, sequence_lens and the initial states, and gives the outputs Y and the final states.
std::vector<Tensor> run_recurrence(const Node& node, const CellKind& kind, FunctionRef<void(TimeStep&)> cell);

}  // namespace assay
