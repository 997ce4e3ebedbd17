#include "manifests/lists/reference_lists.h"

namespace assay {

std::span<const ReferenceList> reference_lists() {
  static constexpr ReferenceList kLists[] = {
      {
          1,
          22,
          "reference.yaml",
#include "lists/reference.yaml.inc"
      },
      {
          1,
          23,
          "reference-1.23.yaml",
#include "lists/reference-1.23.yaml.inc"
      },
      {
          1,
          24,
          "reference-1.24.yaml",
#include "lists/reference-1.24.yaml.inc"
      },
  };
  return kLists;
}

}  // namespace assay
