#pragma once

#include "conformance/subjects/subject.h"

// The steps of a reduction. Each offers smaller or simpler forms of a subject, one after another, and stops at the
// first that is accepted; it says whether one was.
namespace assay {

using Accept = FunctionRef<bool(Subject)>;

bool drop_nodes(const Subject& subject, Accept accept);
// A function call or a control-flow node gives way to its body.
bool open_bodies(const Subject& subject, Accept accept);
bool drop_optional_parts(const Subject& subject, Accept accept);
bool shrink_shapes(const Subject& subject, Accept accept);
bool simplify_values(const Subject& subject, Accept accept);

}  // namespace assay
