#pragma once

#include <set>

#include "conformance/subjects/subject.h"

// A foreign node is one that our interpreter cannot run. Its outputs are taken from the backend.
namespace assay {

// Gives those of the named values that it has.
using ValueSource = FunctionRef<Feeds(const std::vector<std::string>&)>;

// The positions of the nodes that are, or hold, an operator that we have no kernel for.
std::set<int> nodes_without_kernel(const Subject& subject);

// The model less those nodes, with their outputs as inputs. The readers of a value that the source lacks are added to
// `positions`. Empty if it lacks an output of the model.
std::optional<Subject> without_nodes(const Subject& subject, std::set<int>& positions, ValueSource source);

}  // namespace assay
