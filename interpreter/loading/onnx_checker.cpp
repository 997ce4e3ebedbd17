#include "interpreter/loading/onnx_checker.h"

#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include "interpreter/loading/schemas.h"

namespace assay {

// libonnx's `check_model` knows neither the opsets nor the format versions that are newer than itself.
std::optional<std::string> checker_objection(const onnx::ModelProto& model) {
  try {
    const Opsets opsets = opsets_of(model);
    onnx::checker::CheckerContext context;
    context.set_ir_version(static_cast<int>(model.ir_version()));
    context.set_opset_imports({opsets.begin(), opsets.end()});
    context.set_schema_registry(schema_registry());
    onnx::checker::check_graph(model.graph(), context, {});
    onnx::ModelProto inferred = model;
    onnx::shape_inference::InferShapes(inferred, schema_registry(), onnx::ShapeInferenceOptions(true, 1));
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& objection) {
    return objection.what();
  }
}

}  // namespace assay
