#include "reference_ops/bounds/fused_variances.h"

#include "reference_ops/bounds/noise.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"

namespace assay {
namespace {

// Enough for some normalizations whose nodes are interleaved.
constexpr size_t kMostFollowed = 16;

bool squares_its_input(const Node& node) {
  if (node.spec().op == "Mul") return node.input(0).bytes() == node.input(1).bytes();
  return node.spec().op == "Pow" && node.input(1).size() == 1 && element<double>(node.input(1)) == 2;
}

}  // namespace

// Values are known by their buffers, which a cast between floating types passes on.
std::optional<Tensor> FusedVariances::mean_behind(const Tensor& value, Role role) const {
  const auto found = std::ranges::find_if(recent_, [&](const Followed& followed) {
    return followed.role == role && followed.value.bytes() == value.bytes();
  });
  return found == recent_.end() ? std::nullopt : std::optional(found->mean);
}

void FusedVariances::add_noise(const Node& node, double worst_order, Allowance& noise) {
  if (noise.kind != Allowance::Kind::kBounded || !is_floating(node.result(0).element_type())) return;
  const Tensor& result = node.result(0).tensor();
  const auto follow = [&](Role role, const std::optional<Tensor>& mean) {
    if (mean) recent_.push_front({role, result, *mean});
    if (recent_.size() > kMostFollowed) recent_.pop_back();
  };
  if (node.spec().op == "Sub") follow(Role::kDeviations, mean_behind(node.input(1), Role::kMean));
  if (squares_its_input(node)) follow(Role::kSquares, mean_behind(node.input(0), Role::kDeviations));
  if (node.spec().op != "ReduceMean" || result.size() == 0) return;
  const std::optional<Tensor> mean = mean_behind(node.input(0), Role::kSquares);
  if (!mean || mean->size() != result.size()) return follow(Role::kMean, result);

  // The mean of the squares errs by this share of the squared mean, and the square of the mean by twice as much.
  const double unit = std::min(rounding_unit(result.type()), rounding_unit(ElementType::kFloat32));
  const double count = static_cast<double>(node.input(0).size()) / static_cast<double>(result.size());
  const double share = kNoiseShare * unit * (bound_terms::Figure{true, worst_order}.steps(count) + 4);
  const auto widened = [share](double own, double m) { return std::isfinite(m) ? own + 3 * share * m * m : own; };
  noise.worst = Array<double>(bound_terms::each(widened, noise.worst, mean->reshaped(result.shape())));
}

}  // namespace assay
