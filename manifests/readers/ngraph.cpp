// nGraph's and OpenVINO's unit_test.manifest: an exact name a line, perhaps after `BACKEND.` or `BACKEND/Fixture.`.

#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"
#include "re2/re2.h"

namespace assay {
namespace {

bool recognises_ngraph(const Manifest& manifest) {
  return extension_of(manifest) == ".manifest" || contains_match(manifest.text, R"(^\s*(INTERPRETER|IE_[CG]PU)\.\w)");
}

void read_ngraph_list(Manifest& manifest) {
  static const LazyRE2 kEntry = {R"((?:(([\w-]+)[\w/]*)\.)?([\pL\pN_-]{2,}))"};
  const std::vector<Line> lines = split_lines(manifest.text);
  const std::vector<std::string> reasons = reasons_by_line(lines);
  for (const Line& line : lines) {
    if (line.code.empty()) continue;
    Entry entry = entry_at(manifest, line.number, line.code);
    std::string backend;
    if (!RE2::FullMatch(line.code, *kEntry, &entry.when.fixture, &backend, &entry.pattern.text)) {
      add_problem(manifest, line.number, entry.text, "not NAME or BACKEND.NAME (there are no wildcards)");
      continue;
    }
    if (!backend.empty()) entry.when.backends = {backend};
    entry.pattern.form = NameForm::kNgraph;
    set_reason(entry, reasons[line.number]);
    entry.status = status_from_prose(entry.reason);
    add_entry(manifest, std::move(entry));
  }
}

}  // namespace

const Dialect kNgraphDialect = {"ngraph", recognises_ngraph, read_ngraph_list};

}  // namespace assay
