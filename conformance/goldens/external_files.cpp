#include "conformance/goldens/external_files.h"

#include <onnx/onnx_pb.h>

#include <set>

#include "interpreter/formats/external_data.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

struct Locations {
  std::set<std::string> found;

  void add(const onnx::TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (tensor.data_location() == onnx::TensorProto::EXTERNAL && entry.key() == "location")
        found.insert(entry.value());
    }
  }

  void add(const onnx::SparseTensorProto& sparse) {
    add(sparse.values());
    add(sparse.indices());
  }

  void add(const onnx::AttributeProto& attribute) {
    add(attribute.t());
    add(attribute.sparse_tensor());
    add_all(attribute.tensors());
    add_all(attribute.sparse_tensors());
    if (attribute.has_g()) add(attribute.g());
    add_all(attribute.graphs());
  }

  void add(const onnx::NodeProto& node) { add_all(node.attribute()); }

  void add(const onnx::GraphProto& graph) {
    add_all(graph.initializer());
    add_all(graph.sparse_initializer());
    add_all(graph.node());
  }

  void add(const onnx::FunctionProto& function) {
    add_all(function.attribute_proto());
    add_all(function.node());
  }

  template <class List>
  void add_all(const List& list) {
    for (const auto& item : list) add(item);
  }
};

}  // namespace

FileCopies external_files(const Subject& subject) {
  Locations locations;
  locations.add(subject.model->graph());
  locations.add_all(subject.model->functions());
  FileCopies copies;
  for (const std::string& location : locations.found) {
    require(stays_inside(location), "external data '", location,
            "' cannot be copied with the model: its path must be relative and stay inside the model's folder");
    copies[fs::path(location).lexically_normal()] = locate_external_data(location, subject.folder());
  }
  return copies;
}

}  // namespace assay
