#include "conformance/diagnosis/diff.h"

#include <onnx/onnx_pb.h>

#include <future>

#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/against.h"
#include "conformance/diagnosis/diff_json.h"
#include "conformance/diagnosis/diff_text.h"
#include "conformance/diagnosis/dump.h"
#include "conformance/reports/earlier_verdict.h"
#include "conformance/reports/page.h"
#include "interpreter/common/status.h"
#include "support/folder_lock.h"
#include "support/own_files.h"

namespace assay {
namespace {

Diff diff_of(const Subject& subject, const SubjectOptions& source, std::optional<Worker>& worker,
             const DiffOptions& options) {
  if (worker) return diff_on_backend(subject, input_sets_of(subject, source), *worker, options.bounds);
  const TimeLimit limit = reference_limit(options.backend);
  if (!options.dump.empty()) return diff_on_dump(subject, options.dump, options.bounds);
  return diff_against(subject, input_sets_of(subject, source), options.against, options.bounds);
}

}  // namespace

absl::StatusOr<Diff> run_diff(const DiffOptions& options) {
  return guarded([&] {
    SubjectOptions source = options.subject;
    // A dump was made from particular inputs, which no seed of ours can be assumed to give.
    if (options.dump.empty()) source.seed = source.seed.value_or(0);
    const FolderLock lock(options.out);
    remove_earlier_verdict(options.out, "diff.json");
    throw_if_error(check_may_replace(options.out, {"diff.json", "index.html"}));
    // A backend takes about as long to start as a large model takes to read.
    std::future<Subject> opened = std::async(std::launch::async, [&] { return Subject::open(source); });
    std::optional<Worker> worker;
    const absl::Status started = guarded([&] {
      if (options.dump.empty() && options.against.empty()) worker.emplace(options.backend);
    });
    const Subject subject = opened.get();
    throw_if_error(started);
    Diff diff = diff_of(subject, source, worker, options);
    worker.reset();
    diff.verdict = verdict_of(diff);
    const std::string json = diff_json(diff, subject);
    const std::string title = text(subject.name, options.against.empty() ? " on " : " against ", diff.backend);
    const std::string page =
        render_page(PageKind::kDiff, title, diff.verdict, diff.is_clean() && !diff.has_damaged_outputs(), json);
    throw_if_error(write_own_files({{options.out / "diff.json", json}, {options.out / "index.html", page}}));
    return diff;
  });
}

}  // namespace assay
