#pragma once

#include "conformance/goldens/json_cases/json_tensor.h"

namespace assay {

// Gives the format's own keys their usual spelling, whatever their letter case, spaces and underscores. The format lets
// any other key pass unread, so "Attrs" would leave an operator with its defaults.
void respell_keywords(OrderedJson& file);

}  // namespace assay
