#include "conformance/results/facts.h"

#include <unordered_map>

#include "conformance/suites/case.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {

std::vector<CaseResult> list_suite(const std::vector<std::filesystem::path>& suites) {
  const std::vector<CaseFolder> folders =
      suites.empty() ? guarded([] { return find_cases({official_suite()}); }).value_or(std::vector<CaseFolder>())
                     : find_cases(suites);
  std::vector<CaseResult> listed(folders.size());
  parallel_for(std::ssize(folders), 1 << 12, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const CaseFolder& folder = folders[i];
      listed[i] = {guarded([&] { return Case::open(folder).facts(); }).value_or(TestFacts{folder.name, folder.group}),
                   folder.path};
    }
  });
  return listed;
}

TestFacts facts_of_test(const std::string& name, const std::vector<std::filesystem::path>& suites) {
  for (const CaseResult& test : list_suite(suites)) {
    if (test.facts.name == name || test.facts.name + "_cpu" == name) return test.facts;
  }
  return {name};
}

int64_t add_facts(std::vector<CaseResult>& results, const std::vector<CaseResult>& listed) {
  std::unordered_map<std::string_view, const CaseResult*> by_name;
  for (const CaseResult& test : listed) by_name.emplace(test.facts.name, &test);
  int64_t known = 0;
  for (CaseResult& result : results) {
    const auto found = by_name.find(result.facts.name);
    if (found == by_name.end()) continue;
    ++known;
    if (!result.facts.ops.empty()) continue;
    const TestFacts& facts = found->second->facts;
    result.facts = {facts.name, result.facts.group, facts.ops, facts.types, facts.opset};
    result.folder = found->second->folder;
  }
  return known;
}

}  // namespace assay
