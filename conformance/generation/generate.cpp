#include "conformance/generation/generate.h"

#include <onnx/defs/schema.h>

#include "conformance/generation/coverage.h"
#include "conformance/generation/drawn_case.h"
#include "conformance/generation/write_cases.h"
#include "conformance/goldens/case_files.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/base/memory.h"

namespace assay {
namespace {

struct Job {
  CaseOrder order;
  int64_t pair;
  std::string failure;  // why it was left out, unless its recipe skipped it
  bool written = false;
};

FileSet files_for(Job& job, uint64_t seed) {
  try {
    const std::optional<DrawnCase> drawn = draw_case(job.order, seed);
    return drawn ? case_files(drawn->subject, drawn->goldens, drawn->settings) : FileSet();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    job.failure = error.what();
    return {};
  }
}

// By its own name, by its qualified name, or by its domain.
bool is_called(const onnx::OpSchema& schema, const std::string& name) {
  const std::string_view domain = is_vendors(schema) ? kVendorDomain : schema.domain();
  return name == schema.Name() || name == qualified_name(schema.domain(), schema.Name()) ||
         (!name.empty() && name == domain);
}

std::vector<const onnx::OpSchema*> chosen_schemas(const GenerateOptions& options) {
  if (options.ops.empty()) return current_schemas(options.newer_too, options.vendors_too);

  const std::vector<const onnx::OpSchema*> of_onnx = current_schemas(true, false);
  std::vector<const onnx::OpSchema*> schemas = current_schemas(options.newer_too, true);
  std::set<const onnx::OpSchema*> chosen;
  for (const std::string& op : options.ops) {
    const auto is_it = [&](const onnx::OpSchema* schema) { return is_called(*schema, op); };
    // A name that ONNX and a vendor both use means ONNX's operator.
    const bool is_onnx_name = std::ranges::any_of(of_onnx, is_it);
    bool found = false;
    for (const onnx::OpSchema* schema : schemas) {
      if (!is_it(schema) || (is_onnx_name && is_vendors(*schema) && !options.vendors_too)) continue;
      chosen.insert(schema);
      found = true;
    }
    require(found || is_onnx_name, "there is no operator '", op, "' among those that `assay ops` lists");
    require(found, "operator '", op, "' is newer than the linked ONNX library: add --newer");
  }
  std::erase_if(schemas, [&](const onnx::OpSchema* schema) { return !chosen.contains(schema); });
  return schemas;
}

Generated generate(const GenerateOptions& options) {
  const std::vector<const onnx::OpSchema*> schemas = chosen_schemas(options);
  int64_t most_jobs = 0;
  for (const onnx::OpSchema* schema : schemas)
    most_jobs += std::ssize(first_types(*schema)) * kFlavourCount * options.rounds;
  at_place("--rounds", [&] { check_memory(most_jobs, sizeof(Job)); });

  Generated generated;
  std::vector<Job> jobs;
  for (const onnx::OpSchema* schema : schemas) {
    for (const std::string& type : first_types(*schema)) {
      for (CaseOrder& order : case_orders(*schema, type, options.rounds))
        jobs.push_back({std::move(order), generated.pairs});
      ++generated.pairs;
    }
  }
  std::vector<std::filesystem::path> folders;
  folders.reserve(jobs.size());
  for (const Job& job : jobs) folders.emplace_back(text(suite_name(*job.order.schema), "/", job.order.name));
  write_cases(options, folders, [&](int64_t i) {
    FileSet files = files_for(jobs[i], options.seed);
    jobs[i].written = !files.empty();
    return files;
  });
  std::set<int64_t> covered;
  for (const Job& job : jobs) {
    generated.cases += job.written ? 1 : 0;
    if (job.written) covered.insert(job.pair);
    if (!job.written && !job.failure.empty()) generated.left_out.push_back(text(job.order.name, ": ", job.failure));
  }
  generated.covered_pairs = std::ssize(covered);
  return generated;
}

}  // namespace

absl::StatusOr<Generated> generate_suite(const GenerateOptions& options) {
  return guarded([&] { return generate(options); });
}

}  // namespace assay
