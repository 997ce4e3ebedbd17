#include "conformance/diagnosis/diff_text.h"

#include <cmath>
#include <ranges>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "support/wording.h"

namespace assay {
namespace {

constexpr size_t kNamedInVerdict = 5;
constexpr size_t kNamedInGroup = 3;
constexpr size_t kLongestNames = 200;
constexpr size_t kMostLines = 10;
constexpr size_t kMostFaultsPrinted = 30;

std::string describe(const NodeError& node) { return text(node.node, " (", node.op, ")"); }
std::string percent(double share) { return absl::StrFormat("%.3g%%", 100 * share); }
std::string in_decibels(double noise) { return absl::StrFormat("%.1f dB", decibels(noise)); }

std::string describe(const Fault& fault, const Diff& diff) {
  const auto append = [&](std::string* out, int position) { *out += describe(diff.node_at(position)); };
  const std::string nodes =
      fault.positions.size() <= kNamedInGroup
          ? absl::StrJoin(fault.positions, " + ", append)
          : text(describe(diff.node_at(fault.named)), " with ", fault.positions.size() - 1, " other nodes");
  return text(nodes, fault.only_when_hidden ? " when fused" : "");
}

void add_damage(const Diff& diff, std::vector<std::string>& lines) {
  const std::vector<PrecisionDamage::Culprit>& culprits = diff.damage->culprits;
  if (culprits.empty()) return;
  lines.push_back(text("Keeping ", count_of(culprits.size(), "node"), " in float32 brings the error from ",
                       percent(diff.damage->error), " to ", percent(diff.damage->remaining_error),
                       "; diff.json lists them under keep_in_float32:"));
  constexpr std::array kCauses = {"its result overflows", "later nodes magnify its rounding error",
                                  "it reads a value that must stay in float32"};
  for (size_t i = 0; i < std::min(culprits.size(), kMostLines); ++i) {
    lines.push_back(
        text("  ", describe(diff.node_at(culprits[i].position)), ": ", kCauses[static_cast<int>(culprits[i].cause)]));
  }
  if (culprits.size() > kMostLines) lines.push_back(text("  and ", culprits.size() - kMostLines, " more"));
}

}  // namespace

double decibels(double relative_noise) { return 0.0 - 20 * std::log10(relative_noise); }

std::vector<const NodeError*> noisiest_first(const Diff& diff) {
  std::vector<const NodeError*> nodes;
  for (const NodeError& node : diff.nodes) {
    if (node.noise > 0) nodes.push_back(&node);
  }
  std::ranges::stable_sort(nodes, std::greater(), &NodeError::noise);
  return nodes;
}

std::string verdict_of(const Diff& diff) {
  const size_t judged = std::ranges::count(diff.nodes, true, &NodeError::judged);
  const std::string scope = text(count_of(diff.nodes.size(), "node"),
                                 judged == diff.nodes.size() ? "" : text(", ", judged, " of them judged"),
                                 diff.data_set.empty() ? "" : " on ", diff.data_set);
  if (!diff.faults.empty()) {
    std::vector<std::string> names;
    for (size_t i = 0; i < std::min(diff.faults.size(), kNamedInVerdict); ++i) {
      names.push_back(describe(diff.faults[i], diff));
      if (i == 0 || absl::StrJoin(names, ", ").size() <= kLongestNames) continue;
      names.pop_back();
      break;
    }
    if (diff.faults.size() > names.size()) names.emplace_back("...");
    return text(count_of(diff.faults.size(), "fault"), " in ", scope, ": ", absl::StrJoin(names, ", "));
  }
  if (diff.unplaced_fault)
    return text("Output '", diff.unplaced_fault->output, "' is wrong, but no single node is at fault (", scope, ")");
  if (judged == 0) return text("Unjudged: no node could be judged (", scope, ")");
  if (diff.damage && diff.damage->is_escaped) {
    return text("No fault, but the model relies on this backend's extra precision: plain ", diff.damage->type,
                " puts an error of ", percent(diff.damage->error), " into its outputs (", scope, ")");
  }
  if (diff.damage) {
    return text("The model is at fault, not the backend: ", diff.damage->type, " puts an error of ",
                percent(diff.damage->error), " into its outputs (", scope, ")");
  }
  if (diff.is_lossy && diff.output_noise > 0)
    return text("Lossy: the outputs' signal-to-noise ratio is ", in_decibels(*diff.output_noise), " (", scope, ")");
  if (diff.has_nan_outputs && diff.reference_nonfinite_too)
    return text("No fault, but the outputs hold NaN on these inputs, which can hide a fault (", scope, ")");
  if (judged < diff.nodes.size()) return text("No fault in the nodes that could be judged (", scope, ")");
  return text("No fault: every difference is rounding (", scope, ")");
}

std::vector<std::string> details_of(const Diff& diff) {
  std::vector<std::string> lines;
  for (const Fault& fault : diff.faults | std::views::take(kMostFaultsPrinted)) {
    const bool names_output =
        fault.positions.size() > 1 && !fault.output.empty() && fault.output != diff.node_at(fault.named).node;
    lines.push_back(text("  ", diff.node_at(fault.named).node, names_output ? text(", in '", fault.output, "'") : "",
                         ": ", fault.message, fault.pattern.empty() ? "" : "; ", fault.pattern));
    if (fault.positions.size() <= kNamedInGroup || fault.positions.size() > 2 * kMostLines) continue;
    const auto append = [&](std::string* out, int position) { *out += diff.node_at(position).node; };
    lines.push_back(text("    The group is ", absl::StrJoin(fault.positions, ", ", append)));
  }
  if (diff.faults.size() > kMostFaultsPrinted)
    lines.push_back(text("  and ", diff.faults.size() - kMostFaultsPrinted, " more, which the report lists"));
  if (diff.unplaced_fault)
    lines.push_back(text("  output '", diff.unplaced_fault->output, "': ", diff.unplaced_fault->message));
  if (diff.damage) add_damage(diff, lines);
  const std::vector<const NodeError*> noisy = diff.is_lossy ? noisiest_first(diff) : std::vector<const NodeError*>();
  if (!noisy.empty()) lines.emplace_back("The layers that add the most noise, with their signal-to-noise ratios:");
  for (size_t i = 0; i < std::min(noisy.size(), kMostLines); ++i)
    lines.push_back(absl::StrFormat("%10s  %s", in_decibels(noisy[i]->noise), describe(*noisy[i])));
  if (diff.first_nonfinite) {
    lines.push_back(text("NaN or infinity first appears at ", diff.node_at(*diff.first_nonfinite).node,
                         diff.reference_nonfinite_too ? ", as in the reference" : ""));
  }
  lines.insert(lines.end(), diff.notes.begin(), diff.notes.end());
  return lines;
}

}  // namespace assay
