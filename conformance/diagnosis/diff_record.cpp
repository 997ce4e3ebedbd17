#include "conformance/diagnosis/diff_record.h"

#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/precision_damage.h"
#include "conformance/diagnosis/value_errors.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {

DiffRecord::DiffRecord(const BatchedRun& run) : run_(run) {
  for (const int position : run.order()) {
    diff_.nodes.push_back({.position = position,
                           .node = node_name(*run.subject().model, position),
                           .op = run.node(position).op_type(),
                           .exact = run.is_exact(position)});
  }
}

void DiffRecord::add(const Batch& batch, const Feeds& shown, std::vector<NodeVerdict> verdicts) {
  parallel_for(std::ssize(batch.positions), 1 << 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      NodeError& node = diff_.nodes[run_.rank(batch.positions[i])];
      for (const std::string& name : run_.node(node.position).output()) {
        if (!shown.contains(name)) continue;
        const Value& ours = (batch.values.contains(name) ? batch.values : shown).at(name);
        const Extremes extremes = extremes_of(shown.at(name));
        node.accumulated = std::max(node.accumulated, relative_error(shown.at(name), ours));
        node.has_nan |= extremes.has_nan;
        node.has_infinity |= extremes.has_infinity;
        node.reference_nonfinite |=
            !extremes.is_finite() && batch.values.contains(name) && !extremes_of(ours).is_finite();
      }
    }
  });
  for (size_t i = 0; i < verdicts.size(); ++i) {
    const NodeError& last = diff_.nodes[run_.rank(batch.positions[i])];
    for (const std::string& name : run_.outputs_of({last.position})) {
      diff_.missing_values += shown.contains(name) ? 0 : 1;
      diff_.has_nan_outputs |= run_.facts(name)->is_output && last.has_nan;
      outputs_are_finite_ &= !run_.facts(name)->is_output || !(last.has_nan || last.has_infinity);
    }
    NodeVerdict& verdict = verdicts[i];
    if (verdict.group.empty()) continue;
    NodeError& heavy = diff_.nodes[run_.rank(run_.heaviest(verdict.group))];
    heavy.local = std::max(heavy.local, verdict.local);
    heavy.noise = std::max(heavy.noise, verdict.noise);
    heavy.accumulated = std::max(heavy.accumulated, last.accumulated);
    heavy.judged = true;
    heavy.judged_with.reset();
    for (const int position : verdict.group) {
      NodeError& member = diff_.nodes[run_.rank(position)];
      if (!std::exchange(member.judged, true)) member.judged_with = heavy.position;
    }
    if (verdict.fault) add_fault(*std::move(verdict.fault), shown);
  }
}

void DiffRecord::add_fault(Fault fault, const Feeds& shown) {
  for (const std::string& name : names_read_from_outside(run_.subject().model->graph(), fault.positions)) {
    if (shown.contains(name)) diff_.values.emplace(name, shown.at(name));
  }
  for (const int position : fault.positions) diff_.nodes[run_.rank(position)].judged = true;
  blamed_.insert(fault.positions.begin(), fault.positions.end());
  // Groups overlap where a value that is not shown has several readers.
  const auto is_same = [&](const Fault& known) { return known.named == fault.named; };
  if (std::ranges::none_of(diff_.faults, is_same)) diff_.faults.push_back(std::move(fault));
}

void DiffRecord::add_unplaced_fault(const std::string& output, Mismatch mismatch) {
  if (!diff_.unplaced_fault)
    diff_.unplaced_fault =
        Fault{.output = output, .message = std::move(mismatch.message), .map = std::move(mismatch.map)};
}

void DiffRecord::look_at_precision(const std::vector<Value>& backends_outputs) {
  diff_.damage = find_precision_damage(run_, backends_outputs);
  if (!diff_.damage) return;
  const auto has_no_name = [&](const auto& culprit) { return run_.node(culprit.position).name().empty(); };
  if (std::ranges::any_of(diff_.damage->culprits, has_no_name)) {
    add_note(
        "Some of the listed nodes have no name, so the list gives their first outputs. A converter matches nodes by "
        "name, so name each node after its first output before you convert the model");
  }
  const auto converts = [&](int position) {
    return run_.spec(position) != nullptr && traits_of(*run_.spec(position)).converts;
  };
  for (const auto& [position, cause] : diff_.damage->culprits) {
    if (cause != PrecisionDamage::Cause::kRange || !converts(position)) continue;
    const std::vector<int>& readers = run_.facts(run_.node(position).output(0))->readers;
    if (readers.empty() || !std::ranges::all_of(readers, converts)) continue;
    return add_note(text(diff_.nodes[run_.rank(position)].node,
                         " narrows a value only for it to be widened again. Converters leave such pairs of casts "
                         "between the nodes that they keep in float32, and they must be removed"));
  }
}

// An infinity that the reference has too, and that does no harm, is a mask.
void DiffRecord::find_first_nonfinite() {
  std::set<int> overflowing;
  for (size_t i = 0; diff_.damage && i < diff_.damage->culprits.size(); ++i)
    overflowing.insert(diff_.damage->culprits[i].position);
  auto first = std::ranges::find_if(diff_.nodes, [&](const NodeError& node) {
    return node.has_nan || (node.has_infinity && (!node.reference_nonfinite || overflowing.contains(node.position)));
  });
  if (first == diff_.nodes.end() && !outputs_are_finite_)
    first = std::ranges::find(diff_.nodes, true, &NodeError::has_infinity);
  if (first == diff_.nodes.end()) return;
  diff_.first_nonfinite = first->position;
  diff_.reference_nonfinite_too = first->reference_nonfinite;
}

void DiffRecord::note_foreign_nodes() {
  std::map<std::string, std::vector<int>> by_reason;
  for (const int position : run_.in_order(run_.foreign())) {
    const bool lacks_kernel = run_.without_kernel().contains(position);
    by_reason[lacks_kernel ? text("assay has no kernel for ", run_.node(position).op_type())
                           : "an input cannot be computed by assay or taken from the backend"]
        .push_back(position);
  }
  for (const auto& [reason, positions] : by_reason) {
    const std::string others = positions.size() == 1 ? " is" : text(" and ", positions.size() - 1, " more are");
    add_note(text(diff_.nodes[run_.rank(positions[0])].node, others, " not judged, because ", reason));
  }
}

Diff DiffRecord::finish(std::string backend) {
  diff_.backend = std::move(backend);
  find_first_nonfinite();
  std::ranges::stable_sort(diff_.faults, {}, [&](const Fault& fault) { return run_.rank(fault.positions.back()); });
  std::vector<std::string> absent;
  for (const Fault& fault : diff_.faults) {
    std::ranges::copy_if(names_read_from_outside(run_.subject().model->graph(), fault.positions),
                         std::back_inserter(absent), [&](const auto& name) { return !diff_.values.contains(name); });
  }
  diff_.values.merge(run_.values(absent));
  note_foreign_nodes();
  return std::move(diff_);
}

}  // namespace assay
