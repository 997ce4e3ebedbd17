#include "conformance/generation/generate.h"

#include <onnx/defs/schema.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "conformance/generation/coverage.h"
#include "conformance/generation/draft_model.h"
#include "conformance/goldens/case_files.h"
#include "conformance/subjects/model_building.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/parallel.h"
#include "support/folder_lock.h"

namespace assay {
namespace {

constexpr int kAttempts = 8;
// A draft whose every value ONNX leaves open is drawn again more often, each time with fewer special values.
constexpr int kAttemptsForValues = 24;
constexpr double kSpecialShare = 0.3;
constexpr double kLeastSpecialShare = 0.05;
constexpr std::array<std::string_view, 7> kFlavourNames = {"plain", "varied", "constant", "lowrank",
                                                           "empty", "large",  "special"};
constexpr int kVariedForMainType = 4;

struct Order {
  const onnx::OpSchema* schema;
  std::string type;
  Flavour flavour;
  std::string name;
  int64_t pair;
  bool may_be_open;     // it is kept as drawn, so that backends are still run where ONNX is silent
  std::string failure;  // why it was left out, unless its recipe skipped it
  bool written = false;
};

// "seq(tensor(float))" becomes "seq_float32".
std::string type_label(const std::string& spelling) {
  const std::string wrappers = spelling.substr(0, spelling.find_last_of("(, ") + 1);
  return text(absl::StrReplaceAll(wrappers, {{"tensor(", ""}, {"(", "_"}, {",", "_"}, {" ", ""}}),
              parse_schema_type(spelling).second);
}

// Each type gets a plain case and one other flavour; the main type gets every flavour.
void order_cases(const onnx::OpSchema& schema, int rounds, int64_t& pairs, std::vector<Order>& orders) {
  const std::vector<std::string> types = first_types(schema);
  const std::string main_type = std::ranges::count(types, "tensor(float)") > 0 ? "tensor(float)" : types.front();
  for (const std::string& type : types) {
    const std::string stem =
        text("test_", absl::AsciiStrToLower(schema.Name()), "_v", schema.since_version(), "_", type_label(type), "_");
    const auto add = [&](int flavour, int number, bool may_be_open = false) {
      orders.push_back({&schema, type, static_cast<Flavour>(flavour),
                        text(stem, kFlavourNames[flavour], number > 1 ? text(number) : ""), pairs, may_be_open});
    };
    const int64_t other = Random(0, stem).integer(1, std::ssize(kFlavourNames) - 1);
    for (int round = 1; round <= rounds; ++round) {
      for (int flavour = 0; flavour < std::ssize(kFlavourNames); ++flavour) {
        if (flavour == 0 ? round == 1 : type == main_type || flavour == other || round > 1) add(flavour, round);
      }
    }
    for (int more = 1; type == main_type && more < kVariedForMainType; ++more)
      add(static_cast<int>(Flavour::kVaried), rounds + more, true);
    ++pairs;
  }
}

struct DrawnCase {
  FileSet files;
  bool is_open;
};

DrawnCase draw_case(const Order& order, uint64_t seed, int attempt, double special_share) {
  const OperatorForm form = form_of(*order.schema);
  Draft draft(form, order.type, order.flavour, Random(seed, text(order.name, "/", attempt)), special_share);
  Recipes::find(qualified_name(order.schema->domain(), order.schema->Name()))(draft);
  Subject subject{order.name};
  subject.model = draft_to_model(draft, *order.schema, order.name, subject.feeds);
  subject.outline = outline_of(*subject.model);
  const GoldenSettings settings{.seed = seed, .load = {.strict = true}};
  const Golden golden = compute_golden(subject, settings);
  declare_outputs(*subject.model, golden.output_values());
  return {case_files(subject, {golden}, settings), golden.demands_no_values()};
}

// The first draft that demands values, or else the first that runs. Empty if none does.
FileSet best_case(Order& order, uint64_t seed) {
  FileSet first;
  double special_share = kSpecialShare;
  for (int attempt = 0; attempt < (first.empty() ? kAttempts : kAttemptsForValues); ++attempt) {
    try {
      DrawnCase drawn = draw_case(order, seed, attempt, special_share);
      if (!drawn.is_open || order.may_be_open) return std::move(drawn.files);
      if (first.empty()) first = std::move(drawn.files);
      special_share = std::max(special_share * 0.75, kLeastSpecialShare);
    } catch (const Draft::Skipped&) {
      continue;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      order.failure = error.what();
    }
  }
  return first;
}

std::filesystem::path folder_of(const Order& order, const GenerateOptions& options) {
  return options.out / order.schema->Name() / order.name;
}

void fill(Order& order, const GenerateOptions& options) {
  if (options.interrupted && options.interrupted()) over_limit("interrupted: run it again with --force to finish");
  const FileSet files = best_case(order, options.seed);
  order.written = !files.empty();
  if (order.written) write_case_folder(folder_of(order, options), files, options.force);
}

std::vector<const onnx::OpSchema*> chosen_schemas(const GenerateOptions& options) {
  const auto has_name = [](const onnx::OpSchema* schema, const std::string& op) {
    return !schema->deprecated() && (op == schema->Name() || op == qualified_name(schema->domain(), schema->Name()));
  };
  std::vector<const onnx::OpSchema*> schemas = all_schemas(options.newer_too);
  for (const std::string& op : options.ops) {
    const auto is_it = [&](const onnx::OpSchema* schema) { return has_name(schema, op); };
    require(std::ranges::any_of(all_schemas(true), is_it), "ONNX has no operator '", op, "'");
    require(std::ranges::any_of(schemas, is_it), "operator '", op,
            "' is newer than the linked ONNX library: add --newer");
  }
  std::erase_if(schemas, [&](const onnx::OpSchema* schema) {
    if (options.ops.empty()) return schema->deprecated();
    return std::ranges::none_of(options.ops, [&](const std::string& op) { return has_name(schema, op); });
  });
  return schemas;
}

Generated generate(const GenerateOptions& options) {
  const std::vector<const onnx::OpSchema*> schemas = chosen_schemas(options);
  int64_t most_orders = 0;
  for (const onnx::OpSchema* schema : schemas)
    most_orders += std::ssize(first_types(*schema)) * std::ssize(kFlavourNames) * options.rounds;
  at_place("--rounds", [&] { check_memory(most_orders, sizeof(Order)); });

  Generated generated;
  std::vector<Order> orders;
  for (const onnx::OpSchema* schema : schemas) order_cases(*schema, options.rounds, generated.pairs, orders);
  const FolderLock lock(options.out);
  std::set<std::string> ops;
  for (const onnx::OpSchema* schema : schemas) ops.insert(schema->Name());
  for (const std::string& op : ops) restore_displaced_cases(options.out / op);
  for (const Order& order : orders) check_may_write(folder_of(order, options), options.force);

  parallel_for(std::ssize(orders), 1 << 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) fill(orders[i], options);
  });
  std::set<int64_t> covered;
  for (const Order& order : orders) {
    generated.cases += order.written ? 1 : 0;
    if (order.written) covered.insert(order.pair);
    if (!order.written && !order.failure.empty()) generated.left_out.push_back(text(order.name, ": ", order.failure));
  }
  generated.covered_pairs = std::ssize(covered);
  return generated;
}

}  // namespace

absl::StatusOr<Generated> generate_suite(const GenerateOptions& options) {
  return guarded([&] { return generate(options); });
}

}  // namespace assay
