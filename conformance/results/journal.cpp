#include "conformance/results/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "absl/strings/str_split.h"
#include "conformance/json.h"
#include "conformance/results/results_json.h"
#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/own_files.h"

namespace assay {
namespace {

std::string line_of(const CaseResult& result) { return to_line(case_to_json(result)) + "\n"; }

Results read_header(std::string_view line, const std::string& identity) {
  Json header = parse_json(line);
  check_format(header, kResultsFormat, "a journal");
  const std::string recorded = header.value("run", "");
  require(identity.empty() || recorded.empty() || to_line(recorded) == to_line(identity),
          "it records a run of another backend, suite or setting; leave out --resume to start a new run");
  if (!header.contains("results")) {
    require(!identity.empty(), "the run was killed, or is still going; finish it with `assay test --resume`");
    return {};
  }
  header["results"]["cases"] = Json::array();
  return results_from_json(header["results"]);
}

}  // namespace

Journal::Journal(const FolderLock& held, const std::string& identity, const Results& run)
    : path_(held.folder() / kJournalFile) {
  std::string content =
      to_line({{"format", kResultsFormat}, {"run", identity}, {"results", header_to_json(run)}}) + "\n";
  for (const CaseResult& result : run.cases) content += line_of(result);
  throw_if_error(write_own_files({{path_, content}}));
  size_ = content.size();
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  require(descriptor_ >= 0, path_.native(), ": cannot write: ", std::strerror(errno));
}

Journal::~Journal() { close(descriptor_); }

void Journal::append(const CaseResult& result) {
  const std::string line = line_of(result);
  // A line that the disk had no room for has no end, so it is not read, and the next one goes over it.
  for (size_t done = 0; done < line.size();) {
    const ssize_t count = pwrite(descriptor_, &line[done], line.size() - done, static_cast<off_t>(size_ + done));
    require(count > 0, path_.native(), ": cannot write: ", std::strerror(errno));
    done += count;
  }
  size_ += line.size();
}

void Journal::discard() { std::filesystem::remove(path_); }

std::optional<Results> read_journal(const std::filesystem::path& folder, const std::string& identity) {
  const std::filesystem::path path = folder / kJournalFile;
  absl::StatusOr<std::string> read = read_file(path);
  if (absl::IsNotFound(read.status())) return std::nullopt;
  std::string content = value_or_throw(std::move(read));
  // The last line may have been cut off.
  content.erase(content.rfind('\n') + 1);
  const std::vector<std::string_view> lines = absl::StrSplit(content, '\n', absl::SkipEmpty());
  require(!lines.empty(), path.native(), ": it is empty");
  Results run = at_place(path.native(), [&] { return read_header(lines.front(), identity); });
  std::map<TestKey, CaseResult> latest;
  for (size_t i = 1; i < lines.size(); ++i) {
    const CaseResult result =
        at_place(text(path.native(), ":", i + 1), [&] { return case_from_json(parse_json(lines[i])); });
    latest[result.key()] = result;
  }
  for (auto& [key, result] : latest) run.cases.push_back(std::move(result));
  return run;
}

}  // namespace assay
