#include "interpreter/loading/operator_lookup.h"

#include <onnx/defs/schema.h>

#include "interpreter/loading/functions.h"
#include "interpreter/loading/gradient.h"

namespace assay {
namespace {

FoundOperator find_in(const std::string& domain, const std::string& op, int opset, const Registry* own) {
  FoundOperator found{domain, find_schema(domain, op, opset)};
  for (int later = opset; found.schema == nullptr && later < newest_opset(domain);)
    found.schema = find_schema(domain, op, ++later);
  const std::string name = qualified_name(domain, op);
  // A user's own operator may by chance have the name of a vendor's.
  if (own != nullptr && found.schema != nullptr && is_vendors(*found.schema) && own->find(name, opset) != nullptr)
    found.schema = nullptr;
  found.version = found.schema != nullptr ? found.schema->since_version() : opset;
  if (own != nullptr) found.kernel = own->find(name, found.version);
  if (found.kernel == nullptr) found.kernel = Registry::built_in().find(name, found.version);
  found.can_run = found.kernel != nullptr || name == kGradientOperator ||
                  (found.schema != nullptr && has_function_body(*found.schema));
  return found;
}

}  // namespace

FoundOperator find_operator(const onnx::NodeProto& node, int opset, const Registry* own) {
  FoundOperator found = find_in(canonical_domain(node.domain()), node.op_type(), opset, own);
  if (found.can_run || found.schema != nullptr || !found.domain.empty()) return found;
  FoundOperator vendors = find_in(std::string(kVendorDomain), node.op_type(), 1, own);
  return vendors.can_run ? vendors : found;
}

}  // namespace assay
