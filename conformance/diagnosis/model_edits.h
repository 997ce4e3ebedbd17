#pragma once

#include <onnx/onnx_pb.h>

#include <set>

#include "conformance/subjects/subject.h"

namespace onnx {
class TensorProto;
}

// Ways to cut a model down or open it up. External data is read into the result, unless there is a lot of it: then the
// result is staged.
namespace assay {

// The same model in a scratch folder with a copy of its external data, so that a backend can be handed edits of it by
// path. The folder lasts as long as any model that was made from the result.
Subject staged(const Subject& subject);
// The same with a model of its own, whose weights, if it has many, become external data. They stay so in its parts.
Subject staged_without_weights(const Subject& subject);

// Writes a staged model as it is now, and gives its path. Empty for any other model, which travels in the request.
std::filesystem::path file_for_backend(const Subject& subject);

Subject editable_copy(const Subject& subject);

// What the nodes at `positions` read, and none of them gives.
std::vector<std::string> names_read_from_outside(const onnx::GraphProto& graph, const std::vector<int>& positions);

// The nodes at `positions` for our own interpreter. All that they read is fed, so that no weight is copied.
Subject fed_part(const Subject& subject, const std::vector<int>& positions,
                 FunctionRef<Value(const std::string&)> value_of, const std::vector<std::string>& outputs);

// Declares each fed input with the type and shape of its value and each output with neither, and drops what no node
// reads. To be called after any edit.
void tidy_up(Subject& subject);

// The nodes at `positions` alone. What they read from the other nodes is fed from `values`. The outputs are `outputs`,
// or if that is empty every value that none of them reads or that the model gives.
Subject extract_nodes(const Subject& subject, const std::vector<int>& positions, const Feeds& values,
                      const std::vector<std::string>& outputs = {});

// Turns a fed input into an initializer.
void freeze_input(Subject& subject, const std::string& name);

// Local functions, and if asked ONNX's own function operators too, replaced by their bodies.
void inline_functions(Subject& subject, bool operators_too);

// The values that `options` asks for, from a run of the subject's loaded model.
Feeds named_results(const Subject& subject, const Model& model, const RunOptions& options);

// Every value of the main graph as the reference computes it, inputs and initializers included.
Feeds all_values(const Subject& subject, const decltype(RunOptions::observer)& observer = {});

void add_fed_input(Subject& subject, const std::string& name, const Value& value);

// The initializers and the tensors in attributes, in subgraphs and functions too.
void for_each_tensor(onnx::ModelProto& model, FunctionRef<void(onnx::TensorProto&)> visit);

}  // namespace assay
