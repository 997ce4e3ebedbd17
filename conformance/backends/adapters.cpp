#include "conformance/backends/adapters.h"

#include <string>

namespace assay {
namespace {

constexpr std::string_view kOpenCv =
#include "backends/adapters/opencv_backend.py.inc"
    ;
constexpr std::string_view kOpenVino =
#include "backends/adapters/openvino_backend.py.inc"
    ;
constexpr std::string_view kTinygrad =
#include "backends/adapters/tinygrad_backend.py.inc"
    ;
constexpr std::string_view kTract =
#include "backends/adapters/tract_backend.py.inc"
    ;
constexpr std::string_view kTransforms =
#include "backends/adapters/transforms.py.inc"
    ;

}  // namespace

std::string_view adapter_source(std::string_view backend) {
  for (const auto& [name, source] :
       {std::pair("opencv", kOpenCv), {"openvino", kOpenVino}, {"tinygrad", kTinygrad}, {"tract", kTract}}) {
    if (backend == name) return source;
  }
  return {};
}

std::string_view transform_source(std::string_view tool) {
  return kTransforms.find("\ndef " + std::string(tool) + "(") == std::string_view::npos ? "" : kTransforms;
}

}  // namespace assay
