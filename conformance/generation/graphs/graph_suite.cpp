#include "conformance/generation/graphs/graph_suite.h"

#include <onnx/onnx_pb.h>

#include <mutex>
#include <set>

#include "conformance/generation/graphs/drawn_graph.h"
#include "conformance/generation/write_cases.h"
#include "conformance/goldens/case_files.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

constexpr int64_t kMostGraphs = 1'000'000;

GeneratedGraphs generate(const GenerateOptions& options, int64_t count) {
  require(options.ops.empty() && options.rounds == 1 && !options.newer_too && !options.vendors_too,
          "--op, --rounds, --newer and --vendor apply only to one-node cases, and cannot be combined with --graphs");
  require(count <= kMostGraphs, "--graphs is at most ", kMostGraphs, ": use another seed for more");
  std::vector<std::filesystem::path> folders(count);
  for (int64_t i = 0; i < count; ++i) folders[i] = text("graphs/", graph_name(i));

  GeneratedGraphs generated;
  std::set<std::string> ops;
  std::mutex mutex;
  write_cases(options, folders, [&](int64_t i) {
    const std::optional<DrawnGraph> drawn = draw_graph(options.seed, i);
    if (!drawn) return FileSet();
    FileSet files = case_files(drawn->subject, drawn->goldens, drawn->settings);
    const std::lock_guard lock(mutex);
    ++generated.graphs;
    generated.nodes += drawn->subject.model->graph().node_size();
    ops.insert(drawn->subject.outline.ops.begin(), drawn->subject.outline.ops.end());
    return files;
  });
  generated.operators = std::ssize(ops);
  return generated;
}

}  // namespace

absl::StatusOr<GeneratedGraphs> generate_graphs(const GenerateOptions& options, int64_t count) {
  return guarded([&] { return generate(options, count); });
}

}  // namespace assay
