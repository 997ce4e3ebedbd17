#pragma once

#include <onnx/onnx_pb.h>

#include <set>

#include "conformance/subjects/subject.h"

// Ways to cut a model down or open it up. Each gives a subject that has no file.
namespace assay {

// A copy that can be edited, with its external data read in.
Subject editable_copy(const Subject& subject);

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

// Every value of the main graph as the reference computes it, inputs and initializers included.
Feeds all_values(const Subject& subject, const Model& model, const decltype(RunOptions::observer)& observer = {});

}  // namespace assay
