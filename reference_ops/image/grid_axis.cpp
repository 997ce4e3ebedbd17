#include "reference_ops/image/grid_axis.h"

#include "reference_ops/interpolation/interpolation.h"

namespace assay {
namespace {

GridAxis::Mode read_mode(const Node& node) {
  using Mode = GridAxis::Mode;
  const int index = node.choice_index("mode", {"nearest", "linear", "cubic", "bilinear", "bicubic"});
  if (index > 0 && (index > 2) != (node.version() < 20)) {
    node.deviation(text("mode '", node.string("mode"), "' has another name in this version of the operator"));
  }
  return index == 0 ? Mode::kNearest : index % 2 == 1 ? Mode::kLinear : Mode::kCubic;
}

}  // namespace

GridAxis::GridAxis(const Node& node, int64_t length)
    : length_(length),
      mode_(read_mode(node)),
      padding_(node.choice<Padding>("padding_mode", {"zeros", "border", "reflection"})),
      align_corners_(node.flag("align_corners")),
      period_(checked_multiply(2, align_corners_ ? std::max<int64_t>(1, length - 1) : length)),
      step_type_(mode_ == Mode::kNearest ? node.input(1).type() : ElementType::kFloat64) {
  require(length > 0 || padding_ == Padding::kZeros, "an empty input has no border to pad with");
}

double GridAxis::coordinate(double normalized) const {
  const auto step = [this](double value) { return step_rounded(step_type_, value); };
  // Reflections repeat every 4, which fmod takes out exactly. The other paddings are constant this far out.
  if (std::fabs(normalized) > 0x1p20)
    normalized = padding_ == Padding::kReflection ? std::fmod(normalized, 4) : std::copysign(0x1p20, normalized);
  const double shifted = step(normalized + 1);
  return align_corners_ ? step(shifted / 2 * (length_ - 1)) : step(step(shifted * length_) - 1) / 2;
}

int64_t GridAxis::padded(int64_t position) const {
  if (position >= 0 && position < length_) return position;
  if (padding_ == Padding::kZeros) return -1;
  if (padding_ == Padding::kBorder || length_ == 1) return position < 0 ? 0 : length_ - 1;
  position -= floor_divide(position, period_) * period_;
  return position < length_ ? position : period_ - position - (align_corners_ ? 0 : 1);
}

void GridAxis::terms_at(double x, std::vector<WeightedSums::Term>& terms) const {
  terms.clear();
  if (length_ == 0) return;
  if (std::isnan(x)) return terms.push_back({0, x});
  // Brings a far coordinate near, without changing what it reads.
  if (x < -3 || x > length_ + 2.0)
    x = padding_ == Padding::kReflection ? std::fmod(x, period_) : x < 0 ? -3 : length_ + 2.0;
  const auto add = [&](int64_t position, double weight) {
    const int64_t source = padded(position);
    if (source >= 0) WeightedSums::collect(terms, {source, weight});
  };
  if (mode_ == Mode::kNearest) return add(static_cast<int64_t>(std::nearbyint(x)), 1.0);
  const auto below = static_cast<int64_t>(std::floor(x));
  if (mode_ == Mode::kLinear) {
    add(below, 1 - (x - below));
    return add(below + 1, x - below);
  }
  for (int64_t at = below - 1; at <= below + 2; ++at) add(at, cubic_weight(std::fabs(at - x), kCubicCoefficient));
}

}  // namespace assay
