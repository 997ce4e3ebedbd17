#pragma once

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "conformance/comparison/sampling/site.h"
#include "conformance/comparison/sampling/survey.h"
#include "reference_ops/bounds/fused_variances.h"

namespace assay {

// The open point that stands for every overflow for which no reading is chosen. Reading 0 gives infinity, as the
// declared type does, and 1 keeps the value in a wider type.
inline constexpr std::string_view kEveryOverflow = "";

// Runs of one model under one choice of readings, in double precision, in which each node errs as an honest kernel may.
// Its memory is some four bytes for each element that the model computes, however many runs are made.
class PerturbedRuns {
 public:
  // `computed` names the feeds that a backend may hold more precisely than a 16-bit type shows.
  PerturbedRuns(const Survey& survey, const BoundSettings& settings, const std::set<std::string>& computed);

  // The outputs without any error, and without the cost of the nodes' rules.
  std::vector<Value> run_plainly() const;
  // The same outputs, and after them the inputs of the survey's draws, which are absent unless their values are read.
  // It must come before any perturbed run, since it records how each node may err.
  std::vector<Value> run_centre();
  // Empty if a perturbed value is one that a node refuses.
  std::optional<std::vector<Value>> run(const Perturbation& how);

  bool any_site(bool (Site::*holds)() const) const;
  // The open points that the centre met, with their counts.
  const Readings& points() const { return points_; }
  // The first overflow of each operator and type.
  const std::vector<Note>& overflows() const { return overflows_; }

 private:
  struct Visits {
    std::vector<Site*> sites;
    size_t next = 0;
  };

  RunOptions options() const;
  absl::StatusOr<std::vector<Value>> run_watching_draws(const Feeds& feeds, RunOptions options) const;
  bool narrows(const Node& node) const;
  void record(Node& node, const Kernel& kernel);

  const Survey& survey_;
  BoundSettings settings_;
  std::map<std::string, Noise> feed_noise_;
  std::deque<Site> sites_;
  FusedVariances variances_;
  absl::flat_hash_map<const NodeSpec*, Visits> visits_;
  Readings points_;
  std::vector<Note> overflows_;
  bool has_narrowed_ = false;
};

}  // namespace assay
