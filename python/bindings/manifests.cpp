#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "conformance/results/facts.h"
#include "conformance/results/import.h"
#include "interpreter/common/status.h"

namespace assay::python {
namespace {

namespace nb = nanobind;

using Paths = std::vector<std::filesystem::path>;

// A classifier for tests that are known by name, with the operators and types that a suite gives them.
class Manifest {
 public:
  Manifest(const Paths& files, const std::string& backend, const std::vector<std::string>& providers,
           const std::string& dialect, const Paths& suites)
      : classifier_(value_or_throw(Classifier::load(files, {dialect, backend, providers}))) {
    for (CaseResult& test : list_suite(suites)) known_.emplace(test.facts.name, test.facts);
  }

  bool should_run(const std::string& name, const std::string& group) const {
    return classifier_.plan(facts(name, group)).run;
  }

  nb::dict classify(const std::string& name, const std::string& outcome, const std::string& message,
                    const std::string& group, bool strict) const {
    const std::optional<Outcome> known = outcome == "failed"    ? failure_from_message(message)
                                         : outcome == "skipped" ? outcome_of_skip(message)
                                                                : parse_outcome(outcome);
    require(known.has_value(), "'", outcome, "' is not an outcome");
    const Verdict verdict = classifier_.classify(facts(name, group), *known, message, false);
    nb::dict result;
    result["outcome"] = std::string(to_string(*known));
    result["shows_something"] = shows_something(*known, verdict);
    result["class"] = std::string(to_string(verdict.test_class));
    result["fails_run"] = verdict.fails_run(strict);
    result["entry"] = verdict.entry ? text(verdict.entry->file, ":", verdict.entry->line) : "";
    result["reason"] = verdict.entry ? verdict.entry->reason : "";
    result["remark"] = verdict.remark;
    return result;
  }

  std::vector<std::string> warnings() const { return classifier_.warnings(); }

 private:
  TestFacts facts(const std::string& name, const std::string& group) const {
    const TestFacts named = facts_from_name(group, name);
    const auto found = known_.find(named.name);
    return found == known_.end()
               ? named
               : TestFacts{named.name, named.group, found->second.ops, found->second.types, found->second.opset};
  }

  Classifier classifier_;
  std::map<std::string, TestFacts> known_;
};

}  // namespace

void bind_manifests(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Manifest>(module, "Manifest")
      .def(nb::init<const Paths&, const std::string&, const std::vector<std::string>&, const std::string&,
                    const Paths&>(),
           "files"_a, "backend"_a = "reference", "providers"_a = std::vector<std::string>(), "dialect"_a = "",
           "suites"_a = Paths())
      .def("should_run", &Manifest::should_run, "name"_a, "group"_a = "")
      .def("classify", &Manifest::classify, "name"_a, "outcome"_a, "message"_a = "", "group"_a = "", "strict"_a = false)
      .def_prop_ro("warnings", &Manifest::warnings);
}

}  // namespace assay::python
