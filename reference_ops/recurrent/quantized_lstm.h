#pragma once

#include "reference_ops/recurrent/recurrence.h"

// DynamicQuantizeLSTM of com.microsoft: an LSTM whose weights are codes, and which quantizes what they multiply.
namespace assay {

inline bool is_quantized_lstm(const Node& node) { return node.spec().op == "DynamicQuantizeLSTM"; }

// The values for which its codes stand, laid out as LSTM's.
RecurrentOperands dequantized_operands(const Node& node);

// The hidden state as R sees it. It is quantized over the whole batch, in which a sequence that has ended counts as 0.
Tensor quantized_state(TimeStep& step);

}  // namespace assay
