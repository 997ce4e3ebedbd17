#include "reference_ops/attention/rotation.h"

#include "reference_ops/attention/heads.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Each pair (a, b) becomes (cos a + sign sin b, sin a + cos b). With a sign of 1, magnitudes give magnitudes.
Tensor turn_pairs(Tensor y, const Heads& x, const Tensor& cosines, const Tensor& sines, bool interleaved, double sign) {
  const int64_t pairs = cosines.dim(-1);
  // Pair j is the elements `j * step` and `j * step + partner`.
  const int64_t step = interleaved ? 2 : 1, partner = interleaved ? 1 : pairs;
  parallel_for(x.tensor.size() > 0 ? x.batch * x.length : 0, 2 * x.heads * x.size, [&](int64_t begin, int64_t end) {
    const Array<double> cos(Shape{pairs}), sin(Shape{pairs}), vector(Shape{x.size});
    for (int64_t token = begin; token < end; ++token) {
      read(cosines, token * pairs, cos.span());
      read(sines, token * pairs, sin.span());
      for (int64_t head = 0; head < x.heads; ++head) {
        const int64_t offset = x.offset(token / x.length, head, token % x.length);
        read(x.tensor, offset, vector.span());
        for (double *v = vector.data(), *c = cos.data(), *s = sin.data(), *stop = c + pairs; c < stop;
             v += step, ++c, ++s) {
          const double first = v[0], second = v[partner];
          v[0] = *c * first + sign * (*s * second);
          v[partner] = *s * first + *c * second;
        }
        write(vector.span(), y, offset);
      }
    }
  });
  return y;
}

// Each of the two products may be rounded to the operands' type before they are added.
Tracked::Errors rotation_errors(const Tracked& x, int64_t heads, const Rotation& rotation) {
  using namespace bound_terms;
  const Heads layout(x.value, heads);
  const auto spread = [&](const Tensor& errors, const Tensor& cosines, const Tensor& sines) {
    return turn_pairs(Tensor(ElementType::kFloat64, x.value.shape()), {errors, heads}, cosines, sines,
                      rotation.interleaved, 1);
  };
  const Array<double> turns(Shape{x.value.size() > 0 ? x.value.dim(-1) : 1});
  for (int64_t i = 0; i < turns.size() && layout.size > 0; ++i) {
    turns[i] = i % layout.size < 2 * rotation.cosines.value.dim(-1) ? 1 : 0;
  }
  const Tensor sizes = each([](double value, double on) { return on > 0 ? std::fabs(value) : 0; }, x.value, turns);
  const Tensor cosines = magnitudes(rotation.cosines.value), sines = magnitudes(rotation.sines.value);
  const auto products = [stored = StorageError(x.value.type())](double size, double on) {
    return on > 0 ? 1.01 * stored(size) : 0;
  };
  const Tensor own = each(products, spread(sizes, cosines, sines), turns);
  const auto errors = [&](Tensor (Tracked::*figure)() const, double share) {
    Tensor total = each(std::multiplies(), own, real(share));
    if (x.errors) total = each(std::plus(), total, spread((x.*figure)(), cosines, sines));
    if (!rotation.cosines.errors && !rotation.sines.errors) return total;
    const auto of = [&](const Tracked& table) {
      return each([](double error, double) { return error; }, (table.*figure)(), table.value);
    };
    return each(std::plus(), total, spread(sizes, of(rotation.cosines), of(rotation.sines)));
  };
  return {errors(&Tracked::worst, 1), errors(&Tracked::typical, 0.7)};
}

}  // namespace

int64_t rotated_pairs(const Node& node, int64_t head_size) {
  const int64_t count = node.flag("rotary_embedding_dim") ? node.integer("rotary_embedding_dim") : head_size;
  require(count >= 0 && count <= head_size && count % 2 == 0, "the rotary dimension is ", count,
          ", but must be even and between 0 and the head size, ", head_size);
  return count / 2;
}

Rotation rotation_from_tables(const Tracked& cosines, const Tracked& sines, const Ints& positions, const Shape& tokens,
                              bool interleaved) {
  require(cosines.value.rank() == 2 && cosines.value.shape() == sines.value.shape(),
          "inputs 'cos_cache' and 'sin_cache' must be matrices of the same shape, not ", cosines.value.shape(), " and ",
          sines.value.shape());
  const Shape shape = joined(tokens, {cosines.value.dim(1)});
  return {reshaped(looked_up(cosines, positions, "position_ids"), shape),
          reshaped(looked_up(sines, positions, "position_ids"), shape), interleaved};
}

Tracked rotated(const Steps& steps, const Tracked& x, int64_t heads, const Rotation& rotation, ElementType storage) {
  const Heads layout(x.value, heads);
  const int64_t pairs = rotation.cosines.value.dim(-1);
  require(pairs <= layout.size / 2, "the rotary dimension is ", 2 * pairs, ", which exceeds the head size, ",
          layout.size);
  Tracked y{turn_pairs(Tensor(x.value.type(), storage, x.value.shape()), layout, rotation.cosines.value,
                       rotation.sines.value, rotation.interleaved, -1),
            std::nullopt, true};
  if (steps.budget() != nullptr) y.errors = rotation_errors(x, heads, rotation);
  return y;
}

}  // namespace assay
