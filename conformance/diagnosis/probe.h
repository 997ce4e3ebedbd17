#pragma once

#include "conformance/diagnosis/node_judge.h"

namespace assay {

// Runs a model on a backend with chosen intermediate values made outputs.
class Probe {
 public:
  Probe(const Subject& subject, const NodeJudge& judge, Worker& worker);

  // The values that can be exposed and are not outputs already, in the order of execution.
  const std::vector<std::string>& candidates() const { return candidates_; }

  // Gives the model's outputs and the exposed values. Throws if the backend fails.
  Feeds run(const std::vector<std::string>& exposed);

  // Finds the faults that exposing everything switches off, given what that run showed.
  std::vector<Fault> find_hidden_faults(const Feeds& probed);

  // The verdict of `assay test` on the outputs of the model as it is.
  Judgement judge_plain_run();

 private:
  std::vector<Value> outputs_in(const Feeds& shown) const;
  const ModelBounds& bounds();
  std::vector<std::string> all_but(const std::vector<std::string>& hidden) const;

  std::shared_ptr<const onnx::ModelProto> original_;
  Subject subject_;
  const NodeJudge& judge_;
  Worker& worker_;
  std::vector<std::string> candidates_;
  std::optional<ModelBounds> bounds_;
};

}  // namespace assay
