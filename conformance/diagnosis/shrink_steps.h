#pragma once

#include <onnx/onnx_pb.h>

#include "conformance/subjects/subject.h"

// The steps of a reduction. Each offers smaller or simpler forms of a subject, one after another, and stops at the
// first that is accepted; it says whether one was.
namespace assay {

using Accept = FunctionRef<bool(Subject)>;

bool drop_nodes(const Subject& subject, Accept accept);
// A function call or a control-flow node gives way to its body.
bool open_bodies(const Subject& subject, Accept accept);
// The readers of a node read one of its inputs instead, which removes an idle node from the middle of a chain.
bool bypass_nodes(const Subject& subject, Accept accept);
// A node of constants, or one that computes a shape, gives way to its result.
bool fold_nodes(const Subject& subject, Accept accept);
// A node that only has to be there, whatever its operator, becomes a negation.
bool use_stand_ins(const Subject& subject, Accept accept);
// The same for the nodes inside subgraphs.
bool use_stand_ins_in_bodies(const Subject& subject, Accept accept);
// A node gives way to one that stands for its kind, or to the first in the alphabet that has like traits.
bool use_like_operators(const Subject& subject, Accept accept);
// All floating tensors become float32.
bool use_common_type(const Subject& subject, Accept accept);
// Every dimension becomes 2, so that mixed-up axes give wrong values and not an error.
bool use_equal_sizes(const Subject& subject, Accept accept);
bool drop_optional_parts(const Subject& subject, Accept accept);
bool shrink_shapes(const Subject& subject, Accept accept);
// It makes no zero, and no 1 in a constant: optimizers treat those specially, and so have other bugs for them.
bool simplify_values(const Subject& subject, Accept accept);

bool is_stand_in(std::string_view op);
// Whether a node of the main graph reads the value, and whether one gives it.
bool is_read(const Subject& subject, const std::string& name);
bool is_computed(const Subject& subject, const std::string& name);
// The node keeps its first output and nothing else.
void rewrite_node(onnx::NodeProto& node, std::string_view op, const std::vector<std::string>& inputs);
// The positions of the nodes that a value depends on, in the order of execution.
std::vector<int> nodes_behind(const Subject& subject, const std::string& value);

}  // namespace assay
