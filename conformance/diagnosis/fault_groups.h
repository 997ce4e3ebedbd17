#pragma once

#include "conformance/backends/worker.h"
#include "conformance/diagnosis/node_judge.h"

// Finds the nodes that a fault needs, by running parts of the model on the backend.
namespace assay {

// The smallest group of nodes on which the backend fails as it did on the whole model. `subject` is the one that the
// backend was handed, and `earlier` the runs before the failure. Throws if the backend fails so on any model.
Fault find_failing_group(const BatchedRun& run, const Subject& subject, const std::vector<Feeds>& earlier,
                         const Reply& failure, Worker& worker);

// Adds to a fault the neighbours without which the backend computes its nodes correctly. If they are right as a group,
// the backend has fused them and worked out the values between them only for show, and the fault is withdrawn.
void add_accomplices(NodeVerdict& verdict, const NodeJudge& judge, const Subject& subject, const Feeds& shown,
                     Worker& worker);

}  // namespace assay
