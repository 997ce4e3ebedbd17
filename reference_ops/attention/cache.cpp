#include "reference_ops/attention/cache.h"

#include "reference_ops/attention/heads.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/quantization/linear.h"
#include "reference_ops/quantization/low_bit.h"

namespace assay {
namespace {

// Copies `count` rows of every head of one batch entry.
void copy_rows(const Heads& from, int64_t entry, int64_t first, int64_t count, Heads& to, int64_t target) {
  if (count <= 0) return;
  const auto layout = [entry](const Heads& x, int64_t row) {
    return Layout{x.offset(entry, 0, row), {x.offset(0, 1, 0), x.position_stride(), 1}};
  };
  copy_box({to.heads, count, to.size}, from.tensor, layout(from, first), to.tensor, layout(to, target));
}

Tracked working_rows(const CachePlan& plan, const Tracked& past, const Tracked& fresh) {
  const auto join = [&](const Tensor& old_rows, const Tensor& new_rows) {
    const Heads before(old_rows, plan.heads), added(new_rows, plan.heads);
    Heads all(Tensor::zeros(old_rows.type(), common_storage(old_rows, new_rows),
                            {added.batch, plan.heads, plan.working_length, added.size}),
              plan.heads);
    for (int64_t entry = 0; entry < all.batch; ++entry) {
      const CacheStep& step = plan.entries[entry];
      copy_rows(before, entry, 0, step.kept, all, 0);
      copy_rows(added, entry, 0, step.added, all, step.kept);
    }
    return all.tensor;
  };
  return moved(join, past, fresh);
}

Tracked present_rows(const CachePlan& plan, const Tracked& working) {
  const bool evicts = std::ranges::any_of(plan.entries, [](const CacheStep& step) { return step.evicted > 0; });
  if (!evicts && plan.capacity == plan.working_length) return working;
  const auto keep = [&](const Tensor& rows) {
    const Heads all(rows, plan.heads);
    Heads present(Tensor::zeros(rows.type(), rows.storage(), {all.batch, plan.heads, plan.capacity, all.size}),
                  plan.heads);
    for (int64_t entry = 0; entry < all.batch; ++entry) {
      const CacheStep& step = plan.entries[entry];
      copy_rows(all, entry, step.evicted, step.kept + step.added - step.evicted, present, 0);
    }
    return present.tensor;
  };
  return moved(keep, working);
}

// Without the input, a cache of no rows.
Tracked past_rows(const Steps& steps, const CacheNames& names, ElementType type, Shape shape) {
  const Node& node = steps.node();
  if (!node.has_input(names.past_input)) return {Tensor(type, shape)};
  const Tensor& past = node.input(names.past_input);
  require(past.type() == type, "input '", names.past, "' is ", past.type(), ", but must be ", type);
  if (past.rank() == 4) shape[2] = past.dim(2);
  return steps.input(names.past_input, names.past, shape);
}

// The type of one code. Those of 4 bits are stored two to a byte, the first in the low half, and 8 stands for zero.
ElementType code_type(const Node& node, const CacheNames& names) {
  using enum ElementType;
  const ElementType given = node.has_input(names.past_input) ? node.input(names.past_input).type() : kUndefined;
  const int64_t bits = node.flag("kv_cache_bit_width") ? node.integer("kv_cache_bit_width") : given == kUint8 ? 4 : 8;
  require(bits == 4 || bits == 8, "attribute 'kv_cache_bit_width' is ", bits, ", not 4 or 8");
  return bits == 4 ? kUint4 : given == kFloat8E4M3Fn ? given : kInt8;
}

// It packs the errors of codes as it does the codes.
Tensor pack_halves(const Tensor& codes) {
  Shape shape = codes.shape();
  shape[3] %= 2;
  const Tensor even = concatenate({codes, Tensor::zeros(codes.type(), shape)}, 3);
  shape[3] = even.dim(3) / 2;
  const Tensor pairs = even.reshaped(joined(shape, {2}));
  const ElementType type = codes.type() == ElementType::kUint4 ? ElementType::kUint8 : codes.type();
  return map<double, double, double>(
             Tensor(type, joined(shape, {1})), [](double low, double high) { return low + 16 * high; },
             slice_axis(pairs, 4, 0, 1), slice_axis(pairs, 4, 1, 1))
      .reshaped(shape);
}

// A value within its error of a step may get either code.
Tracked cache_codes(const Steps& steps, const Tracked& x, const Quantization& to) {
  using namespace bound_terms;
  const auto codes_of = [&](const Tensor& values) { return quantize(steps.node(), values, to, ElementType::kFloat32); };
  Tracked codes{codes_of(x.value), std::nullopt, true};
  if (steps.budget() == nullptr) return codes;
  const auto end = [&](double sign) {
    // Backends multiply by the reciprocal of the scale.
    const auto reach = [sign, stored = StorageError(x.value.type()), unit = steps.budget()->unit()](double value,
                                                                                                    double error) {
      return value + sign * (error + stored(value) + 4 * unit * std::fabs(value));
    };
    return codes_of(each(reach, x.value, x.worst()));
  };
  const auto widest = [](double code, double low, double high, double value) {
    return std::isfinite(value) ? std::max(std::fabs(low - code), std::fabs(high - code)) : kNoDemand;
  };
  const Tensor gap = each(widest, codes.value, end(-1), end(1), x.value);
  codes.errors = {gap, gap};
  return codes;
}

Cached update_quantized_cache(const Steps& steps, const CacheNames& names, const CachePlan& plan,
                              const Tracked& fresh) {
  const Node& node = steps.node();
  const Heads layout(fresh.value, plan.heads);
  require(node.has_input(names.scale_input), "a quantized cache needs input '", names.scale, "'");
  Tensor scale = node.input(names.scale_input);
  const Shape channels = {1, plan.heads, 1, layout.size};
  if (scale.size() == element_count(channels)) scale = scale.reshaped(channels);
  const ElementType type = code_type(node, names);
  const bool packed = type == ElementType::kUint4;
  const Quantization codes_to_reals{broadcast_to(scale, channels), make_scalar(type, packed ? 8.0 : -0.0)};

  Tracked past = past_rows(steps, names, packed ? ElementType::kUint8 : type,
                           {layout.batch, plan.heads, 0, packed ? ceil_divide(layout.size, 2) : layout.size});
  if (packed) past.value = unpack_codes(past.value, 4, layout.size, type);
  const Tracked codes = working_rows(plan, past, cache_codes(steps, unpacked(fresh, plan.heads), codes_to_reals));
  Cached cached{
      {dequantize(Tensor(fresh.value.type(), ElementType::kFloat64, codes.value.shape()), codes.value, codes_to_reals)},
      present_rows(plan, codes)};
  if (packed) cached.present = moved(pack_halves, cached.present);
  if (codes.errors) {
    const Tensor errors = bound_terms::each([](double gap, double step) { return gap * std::fabs(step); },
                                            codes.worst(), codes_to_reals.scale);
    cached.working.errors = {errors, errors};
  }

  const bool starts = std::ranges::all_of(plan.entries, [](const CacheStep& step) { return step.kept == 0; });
  if (starts &&
      node.reading(2, "with an empty cache, attention uses the quantized keys and values, not the original ones") ==
          1) {
    cached.working =
        working_rows(plan, {Tensor(fresh.value.type(), {layout.batch, plan.heads, 0, layout.size})}, fresh);
  }
  return cached;
}

}  // namespace

Cached update_cache(const Steps& steps, const CacheNames& names, const CachePlan& plan, const Tracked& fresh) {
  if (steps.node().choice_index(names.quantization, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) != 0) {
    return update_quantized_cache(steps, names, plan, fresh);
  }
  const Heads layout(fresh.value, plan.heads);
  const Tracked past = past_rows(steps, names, fresh.value.type(), {layout.batch, plan.heads, 0, layout.size});
  const Tracked working = working_rows(plan, past, fresh);
  return {working, present_rows(plan, working)};
}

}  // namespace assay
