#pragma once

#include <map>
#include <string>

#include "interpreter/execution/signature.h"
#include "reference_ops/base/function_ref.h"

namespace onnx {
class FunctionProto;
class ISchemaRegistry;
class ModelProto;
class NodeProto;
class OpSchema;
}  // namespace onnx

namespace assay {

using Deviation = FunctionRef<void(std::string_view)>;

// Version by domain. The default domain is "".
using Opsets = std::map<std::string, int, std::less<>>;

inline constexpr std::string_view kVendorDomain = "com.microsoft";

std::string canonical_domain(const std::string& domain);
// As the registry and the manifests spell it: "Conv", "ai.onnx.ml.Scaler".
std::string qualified_name(const std::string& domain, const std::string& op);

Opsets opsets_of(const onnx::ModelProto& model);
// Domains that the function does not import come from its caller.
Opsets opsets_of(const onnx::FunctionProto& function, Opsets caller);

// 0 for a domain that has no schemas.
int newest_opset(const std::string& domain);
// Refuses an opset of ONNX's that is newer than our schemas: any operator might have changed in it.
void check_opset_is_known(const std::string& domain, int opset);

// The schema in force at `opset`, from libonnx or from the schema table; null if there is none.
const onnx::OpSchema* find_schema(const std::string& domain, const std::string& op, int opset);
// The same lookup, for libonnx's shape inference and inliner.
const onnx::ISchemaRegistry* schema_registry();
// Every version of every operator, sorted by name and version. The newer ones are those of ONNX that libonnx lacks.
// Of those and of the vendors' it gives only the ones that have a kernel or a function body.
std::vector<const onnx::OpSchema*> all_schemas(bool newer_too = true, bool vendors_too = false);
// Whether a vendor defines it, and not ONNX. Some of those stand in the default domain.
bool is_vendors(const onnx::OpSchema& schema);

void check_arity(const onnx::NodeProto& node, const onnx::OpSchema& schema, Deviation deviation);
// The outermost kind and the innermost element type of a spelling such as "seq(tensor(float))".
std::pair<ValueKind, ElementType> parse_schema_type(std::string_view spelling);
const Signature& signature_of(const onnx::OpSchema& schema);

}  // namespace assay
