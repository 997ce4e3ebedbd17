#include "conformance/generation/generate.h"

#include <onnx/defs/schema.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "conformance/generation/coverage.h"
#include "conformance/generation/draft_model.h"
#include "conformance/goldens/case_files.h"
#include "conformance/results/journal.h"
#include "interpreter/loading/schemas.h"
#include "interpreter/status.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int kAttempts = 8;
constexpr std::array<std::string_view, 7> kFlavourNames = {"plain", "varied", "constant", "lowrank",
                                                           "empty", "large",  "special"};
constexpr int kVariedForMainType = 4;

struct Order {
  const onnx::OpSchema* schema;
  std::string type;
  Flavour flavour;
  std::string name;
  int64_t pair;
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
    const auto add = [&](int flavour, int number) {
      orders.push_back({&schema, type, static_cast<Flavour>(flavour),
                        text(stem, kFlavourNames[flavour], number > 1 ? text(number) : ""), pairs});
    };
    const int64_t other = Random(0, stem).integer(1, std::ssize(kFlavourNames) - 1);
    for (int round = 1; round <= rounds; ++round) {
      for (int flavour = 0; flavour < std::ssize(kFlavourNames); ++flavour) {
        if (flavour == 0 ? round == 1 : type == main_type || flavour == other || round > 1) add(flavour, round);
      }
    }
    for (int more = 1; type == main_type && more < kVariedForMainType; ++more)
      add(static_cast<int>(Flavour::kVaried), rounds + more);
    ++pairs;
  }
}

FileSet make_case(const Order& order, uint64_t seed, int attempt) {
  Draft draft(*order.schema, order.type, order.flavour, Random(seed, text(order.name, "/", attempt)));
  Recipes::find(qualified_name(order.schema->domain(), order.schema->Name()))(draft);
  Subject subject{order.name};
  subject.model = draft_to_model(draft, order.name, subject.feeds);
  subject.outline = outline_of(*subject.model);
  const GoldenSettings settings{.seed = seed, .load = {.strict = true}};
  const Golden golden = compute_golden(subject, settings);
  std::vector<Value> outputs;
  for (const auto& [name, value] : golden.outputs) outputs.push_back(value);
  declare_outputs(*subject.model, outputs);
  return case_files(subject, {golden}, settings);
}

std::filesystem::path folder_of(const Order& order, const GenerateOptions& options) {
  return options.out / order.schema->Name() / order.name;
}

void fill(Order& order, const GenerateOptions& options) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    FileSet files;
    try {
      files = make_case(order, options.seed, attempt);
    } catch (const Draft::Skipped&) {
      continue;
    } catch (const std::exception& error) {
      order.failure = error.what();
      continue;
    }
    write_case_folder(folder_of(order, options), files, options.force);
    order.written = true;
    return;
  }
}

Generated generate(const GenerateOptions& options) {
  Generated generated;
  std::vector<Order> orders;
  std::set<std::string> unknown(options.ops.begin(), options.ops.end());
  for (const onnx::OpSchema* schema : all_schemas(options.newer_too)) {
    const std::string qualified = qualified_name(schema->domain(), schema->Name());
    const bool chosen =
        options.ops.empty() ||
        std::ranges::count(options.ops, qualified) + std::ranges::count(options.ops, schema->Name()) > 0;
    if (!chosen || schema->deprecated()) continue;
    unknown.erase(qualified);
    unknown.erase(schema->Name());
    order_cases(*schema, options.rounds, generated.pairs, orders);
  }
  for (const std::string& op : unknown) {
    require(find_schema("", op, newest_opset("")) == nullptr || options.newer_too ||
                onnx::OpSchemaRegistry::Schema(op) != nullptr,
            "operator '", op, "' is newer than the linked ONNX library: add --newer");
    invalid("ONNX has no operator '", op, "'");
  }
  const FolderLock lock(options.out);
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
