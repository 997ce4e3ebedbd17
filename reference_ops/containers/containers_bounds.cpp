#include "reference_ops/bounds/error_budget.h"

namespace assay {
namespace {

const BoundRules kContainers([](BoundRules& rules) {
  rules.exact(
      {"SequenceEmpty", "SequenceConstruct", "SequenceLength", "SequenceAt", "SequenceInsert", "SequenceErase"});
  rules.exact({"SplitToSequence", "ConcatFromSequence", "Optional", "OptionalHasElement", "OptionalGetElement"});
});

}  // namespace
}  // namespace assay
