#pragma once

#include "interpreter/execution/graph.h"
#include "interpreter/execution/note_log.h"
#include "reference_ops/base/random.h"
#include "reference_ops/base/time_limit.h"

namespace assay {

// One run of a model.
class Executor final : public Runtime {
 public:
  Executor(const RunOptions& options, NoteLog& notes);

  // `frame` holds the feeds. Gives the values of the `wanted` slots.
  std::vector<Value> run_main(const Graph& graph, std::vector<Value> frame, const std::vector<int>& wanted);

  Precision precision() const override { return options_.precision; }
  void note(const NodeSpec& node, NoteKind kind, std::string_view message) override {
    notes_.add(kind, node.label, message);
  }
  std::vector<Value> run(const Subgraph& subgraph, std::vector<Value> inputs) override;
  uint64_t draw_seed() override;
  int reading(const NodeSpec& node, std::string_view point, int count) override {
    return options_.reading ? options_.reading(node, point, count) : 0;
  }

 private:
  // `kept` marks the slots that the caller wants; it is given for the main graph alone.
  void run_steps(const Graph& graph, const std::vector<bool>* kept);
  void run_step(const Step& step, const std::vector<bool>* kept);

  const RunOptions& options_;
  NoteLog& notes_;
  Value* frame_ = nullptr;
  Random seeds_;
  TimeLimit time_limit_;
};

}  // namespace assay
