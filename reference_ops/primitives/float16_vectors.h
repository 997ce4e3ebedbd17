#pragma once

#include <cstddef>
#include <cstdint>

// float16 by the processor's own instructions. Each converts the whole vectors at the front, and says how many values
// that was: none where the instruction set has no such instructions.
namespace assay {

int64_t decode_float16_vectors(const std::byte* from, int64_t count, double* to);
int64_t encode_float16_vectors(const double* from, int64_t count, std::byte* to);

}  // namespace assay
