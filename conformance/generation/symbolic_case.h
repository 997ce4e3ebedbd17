#pragma once

#include "conformance/generation/drawn_case.h"

namespace assay {

// Adds two data sets to a case that `draft` has made, and makes the dimensions that differ symbolic. The second data
// set has a size of 1 and the third a size of 0, where the operator allows it, and both have other values in the inputs
// that carry shapes. False if no other shapes suit the node.
bool add_data_sets(DrawnCase& drawn, const Draft& draft, const CaseOrder& order, Random random);

}  // namespace assay
