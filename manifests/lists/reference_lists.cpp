#include "manifests/lists/reference_lists.h"

namespace assay {

std::span<const ReferenceList> reference_lists() {
  // clang-format off
  static constexpr ReferenceList kLists[] = {
      {1, 21, "reference-1.21.yaml",
#include "lists/reference-1.21.yaml.inc"
      },
      {1, 22, "reference.yaml",
#include "lists/reference.yaml.inc"
      },
      {1, 23, "reference-1.23.yaml",
#include "lists/reference-1.23.yaml.inc"
      },
      {1, 24, "reference-1.24.yaml",
#include "lists/reference-1.24.yaml.inc"
      },
  };
  // clang-format on
  return kLists;
}

}  // namespace assay
