#include "conformance/runs/official_lists.h"

#include <re2/re2.h>

#include "interpreter/loading/schemas.h"
#include "manifests/lists/reference_lists.h"

namespace assay {

OfficialLists official_lists(const std::string& release) {
  std::pair<int, int> version;
  if (!RE2::PartialMatch(release, R"(^(\d+)\.(\d+))", &version.first, &version.second)) return {};
  const auto version_of = [](const ReferenceList& list) { return std::pair(list.major, list.minor); };
  const auto known = std::ranges::lower_bound(reference_lists(), version, {}, version_of);
  const bool is_newer = known == reference_lists().end();
  const ReferenceList& list = is_newer ? reference_lists().back() : *known;
  OfficialLists lists{{{text("built-in ", list.file), std::string(list.text)}}};
  if (!is_newer) return lists;

  const int opset = newest_opset("");
  lists.manifests.push_back({"built-in newer opsets", text("format: 1\nentries:\n  - opsets: ['>=", opset + 1,
                                                           "']\n    status: unsupported\n    reason: this release of "
                                                           "onnx-assay knows opsets up to ",
                                                           opset, "\n")});
  lists.warning = text("onnx ", release, " is newer than this onnx-assay, which knows ONNX ", list.major, ".",
                       list.minor, " (opset ", opset, "), so new or changed cases may fail: upgrade onnx-assay");
  return lists;
}

}  // namespace assay
