#include "reference_ops/bounds/error_budget.h"

namespace assay {
namespace {

// DequantizePacked has one right answer too, since its text prescribes every rounding.
const BoundRules kPacking([](BoundRules& rules) { rules.exact({"Pack", "Unpack", "DequantizePacked"}); });

}  // namespace
}  // namespace assay
