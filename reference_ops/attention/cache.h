#pragma once

#include "reference_ops/composites/steps.h"

// GroupQueryAttention's cache of keys or of values, in which each batch entry has a length of its own.
namespace assay {

// What one step does to one batch entry's cache. The working rows are those that it keeps, followed by those it adds.
struct CacheStep {
  int64_t kept;
  int64_t added;
  int64_t evicted = 0;  // working rows that the present cache starts after
};

struct CachePlan {
  std::vector<CacheStep> entries;
  int64_t heads;
  int64_t working_length;
  int64_t capacity;  // of the present cache
};

// The inputs and the attribute that describe one of the two caches.
struct CacheNames {
  int past_input, scale_input;
  std::string_view past, scale, quantization;
};

// Both have the shape [batch, heads, length, size], with zeros after each entry's rows.
struct Cached {
  Tracked working;  // real values
  Tracked present;  // quantized and packed as the past is
};

// `fresh` has the shape [batch, length, heads * size].
Cached update_cache(const Steps& steps, const CacheNames& names, const CachePlan& plan, const Tracked& fresh);

}  // namespace assay
