#include "conformance/generation/drawn_case.h"

#include <onnx/defs/schema.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "conformance/generation/coverage.h"
#include "conformance/generation/draft_model.h"
#include "conformance/generation/symbolic_case.h"
#include "conformance/generation/zeros_trial.h"
#include "conformance/subjects/model_building.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

constexpr int kAttempts = 8;
// A draft that cannot tell a backend from one that returns zeros is drawn again more often, each time with fewer
// special values.
constexpr int kAttemptsForValues = 24;
constexpr double kSpecialShare = 0.3;
constexpr double kLeastSpecialShare = 0.05;
constexpr std::array<std::string_view, kFlavourCount> kFlavourNames = {"plain", "varied", "constant", "lowrank",
                                                                       "empty", "large",  "special"};
constexpr int kVariedForMainType = 4;

// "seq(tensor(float))" becomes "seq_float32".
std::string type_label(const std::string& spelling) {
  const std::string wrappers = spelling.substr(0, spelling.find_last_of("(, ") + 1);
  return text(absl::StrReplaceAll(wrappers, {{"tensor(", ""}, {"(", "_"}, {",", "_"}, {" ", ""}}),
              parse_schema_type(spelling).second);
}

const Traits& traits_for(const onnx::OpSchema& schema) { return traits_of(schema.domain(), schema.Name()); }

// Gives whether the draft has any weights.
bool make_weights_constant(Draft& draft, const Traits& traits) {
  bool has_weights = false;
  for (int i = 0; i < std::ssize(draft.inputs()); ++i) {
    if (!traits.weights.has(i) || draft.inputs()[i].value.kind() != ValueKind::kTensor) continue;
    draft.constant(i, draft.inputs()[i].value);
    has_weights = true;
  }
  return has_weights;
}

DrawnCase complete(Draft& draft, const CaseOrder& order, uint64_t seed) {
  Recipes::find(qualified_name(order.schema->domain(), order.schema->Name()))(draft);
  if (order.staging == Staging::kWeights && !make_weights_constant(draft, traits_for(*order.schema))) Draft::skip();
  if (order.staging == Staging::kSymbolic) make_weights_constant(draft, traits_for(*order.schema));
  DrawnCase drawn{.subject = {order.name}, .settings = {.seed = seed, .load = {.strict = true}}};
  Subject& subject = drawn.subject;
  subject.model = draft_to_model(draft, *order.schema, order.name, subject.feeds);
  subject.outline = outline_of(*subject.model);
  drawn.goldens.push_back(compute_golden(subject, drawn.settings));
  declare_outputs(*subject.model, drawn.goldens[0].output_values());
  if (order.staging == Staging::kSymbolic && !add_data_sets(drawn, draft, order, Random(draft.random().bits())))
    Draft::skip();
  return drawn;
}

// From the worst to the best.
enum class Worth { kPassesZeros, kUnjudged, kJudged };

Worth worth_of(const Golden& golden) {
  const ZerosTrial zeros = try_zeros(golden);
  if (zeros.are_wrong && zeros.judgement.is_pass()) return Worth::kPassesZeros;
  return golden.demands_no_values() ? Worth::kUnjudged : Worth::kJudged;
}

}  // namespace

std::string suite_name(const onnx::OpSchema& schema) {
  return is_vendors(schema) ? qualified_name(schema.domain(), schema.Name()) : schema.Name();
}

std::vector<CaseOrder> case_orders(const onnx::OpSchema& schema, const std::string& type, int rounds) {
  const std::vector<std::string> types = first_types(schema);
  const bool is_main = type == (std::ranges::count(types, "tensor(float)") > 0 ? "tensor(float)" : types.front());
  const std::string op = absl::StrReplaceAll(absl::AsciiStrToLower(suite_name(schema)), {{".", "_"}});
  const std::string stem = text("test_", op, "_v", schema.since_version(), "_", type_label(type), "_");
  std::vector<CaseOrder> orders;
  const auto add = [&](std::string_view kind, int number, Flavour flavour = Flavour::kVaried) -> CaseOrder& {
    return orders.emplace_back(&schema, type, flavour, text(stem, kind, number > 1 ? text(number) : ""));
  };
  const int64_t other = Random(0, stem).integer(1, kFlavourCount - 1);
  for (int round = 1; round <= rounds; ++round) {
    for (int flavour = 0; flavour < kFlavourCount; ++flavour) {
      if (flavour == 0 ? round == 1 : is_main || flavour == other || round > 1)
        add(kFlavourNames[flavour], round, static_cast<Flavour>(flavour));
    }
  }
  for (int more = 1; is_main && more < kVariedForMainType; ++more) add("varied", rounds + more).may_be_open = true;
  for (int round = 1; round <= rounds; ++round) {
    if (!traits_for(schema).weights.empty()) add("weights", round).staging = Staging::kWeights;
    if (!schema.inputs().empty() && (is_main || round > 1)) add("symbolic", round).staging = Staging::kSymbolic;
  }
  return orders;
}

std::optional<DrawnCase> draw_case(const CaseOrder& order, uint64_t seed) {
  const OperatorForm form = form_of(*order.schema);
  std::optional<DrawnCase> best;
  Worth best_worth = Worth::kPassesZeros;
  std::exception_ptr failure;
  double special_share = kSpecialShare;
  for (int attempt = 0; attempt < (best ? kAttemptsForValues : kAttempts); ++attempt) {
    try {
      Draft draft(form, order.type, order.flavour, Random(seed, text(order.name, "/", attempt)), special_share);
      DrawnCase drawn = complete(draft, order, seed);
      const Worth worth = worth_of(drawn.goldens[0]);
      if (worth >= (order.may_be_open ? Worth::kUnjudged : Worth::kJudged)) return drawn;
      if (!best || worth > best_worth) std::tie(best, best_worth) = std::pair(std::move(drawn), worth);
      special_share = std::max(special_share * 0.75, kLeastSpecialShare);
    } catch (const Draft::Skipped&) {
      continue;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  if (!best && failure) std::rethrow_exception(failure);
  return best;
}

}  // namespace assay
