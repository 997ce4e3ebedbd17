#include "conformance/diagnosis/reduce.h"

#include <onnx/onnx_pb.h>

#include "conformance/diagnosis/bug_report.h"
#include "conformance/goldens/external_files.h"
#include "conformance/json.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

Specimen open_specimen(const ReduceOptions& options) {
  const Subject subject = Subject::open(options.subject);
  std::vector<Feeds> data_sets;
  for (NamedFeeds& set : input_sets_of(subject, options.subject)) data_sets.push_back(std::move(set.feeds));
  return Specimen::of(subject, std::move(data_sets));
}

int64_t count_input_elements(const Subject& subject) {
  int64_t count = 0;
  for (const auto& [name, value] : subject.feeds)
    count += value.kind() == ValueKind::kTensor ? value.tensor().size() : 0;
  for (const auto& proto : subject.model->graph().initializer())
    count += element_count(Shape(proto.dims().begin(), proto.dims().end()));
  return count;
}

Reduced reduce_and_write(const ReduceOptions& options) {
  const std::filesystem::path folder = case_folder_at(options.out).path;
  const bool replace = options.force || (std::filesystem::is_directory(folder) && std::filesystem::is_empty(folder));
  const Specimen specimen = open_specimen(options);
  std::error_code absent;
  require(!std::filesystem::equivalent(specimen.subject.folder(), folder, absent), options.out.native(),
          " holds the model that is to be reduced: choose another --out");
  check_may_write(folder, replace);
  Worker worker(options.backend);
  const std::optional<Reduction> reduction = reduce_on_backend(specimen, worker, options.search);
  require(reduction.has_value(), worker.greeting().name, " runs it within rounding, so there is nothing to reduce");

  const BoundSettings& bounds = options.search.bounds;
  const Dependence dependence = reduction->was_stopped
                                    ? Dependence()
                                    : DependenceProbe(worker, bounds).of(reduction->specimen, reduction->outcome());
  write_case_folder(folder, bug_report_files(*reduction, dependence, worker, bounds), replace,
                    external_files(reduction->specimen.subject));
  return {*reduction, count_input_elements(reduction->specimen.subject)};
}

}  // namespace

std::string Reduced::json() const {
  Json ops = Json::array();
  for (const onnx::NodeProto& node : reduction.specimen.subject.model->graph().node()) ops.push_back(node.op_type());
  return to_line({{"outcome", std::string(to_string(reduction.outcome()))},
                  {"message", reduction.message()},
                  {"nodes", reduction.specimen.node_count()},
                  {"ops", ops},
                  {"input_elements", input_elements},
                  {"data_sets", reduction.specimen.set_count()},
                  {"trials", reduction.trials},
                  {"stopped", reduction.was_stopped}});
}

absl::StatusOr<Reduced> reduce_failure(const ReduceOptions& options) {
  return guarded([&] { return reduce_and_write(options); });
}

}  // namespace assay
