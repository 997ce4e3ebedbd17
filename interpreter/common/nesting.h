#pragma once

namespace assay {

// The deepest nesting that any option can allow. Parsing, compiling and running all recurse, and this much fits a
// stack.
inline constexpr int kDeepestNesting = 500;

}  // namespace assay
