#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/copy.h"

namespace assay {
namespace {

void concat(Node& node) { node.output(concatenate(node.inputs(), node.integer_or("axis", 1))); }

const Family kJoin("join", [](Registry& registry) { registry.add("Concat", 1, concat); });

}  // namespace
}  // namespace assay
