#pragma once

namespace assay {

// Has libonnx register its schemas, if it has not yet. Call it before any other use of that registry: where memory runs
// out, libonnx drops a schema and carries on, so that an older version of the operator would be taken for it.
void register_schemas();

}  // namespace assay
