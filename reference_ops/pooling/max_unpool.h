#pragma once

#include "reference_ops/core/node.h"

namespace assay {

struct Unpooling {
  Shape shape;   // of the output
  Ints targets;  // where in it each value goes
};

Unpooling plan_unpooling(const Node& node);

}  // namespace assay
