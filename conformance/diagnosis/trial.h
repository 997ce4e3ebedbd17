#pragma once

#include "conformance/backends/worker.h"
#include "conformance/comparison/judgement.h"
#include "conformance/diagnosis/specimen.h"

namespace assay {

// How a backend fared on a specimen, up to the first data set that failed.
struct SpecimenTrial {
  Outcome outcome() const { return reply.outcome; }

  Reply reply;  // to that data set, with the verdict as its outcome
  size_t data_set = 0;
  Judgement judgement;
  std::vector<Value> expected;  // where a reference run was given
  bool was_judged = false;      // an output carried a demand
};

// False for anything but tensors.
bool has_same_bits(const Value& a, const Value& b);

using DataSetJudge = FunctionRef<Judgement(size_t set, const std::vector<Value>& outputs)>;

SpecimenTrial try_specimen(const Specimen& specimen, Worker& worker, DataSetJudge judge);

// The reference and its bounds stand in for stored outputs. Outputs that equal ours pass without being judged.
SpecimenTrial try_specimen(const Specimen& specimen, const ReferenceRun& reference, Worker& worker,
                           const BoundSettings& settings);

// The same for one data set. Declares the subject's outputs on the way. Empty if the reference cannot run it.
std::optional<Reply> try_on_backend(Subject& subject, Worker& worker, const BoundSettings& settings);

}  // namespace assay
