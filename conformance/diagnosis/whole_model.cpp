#include "conformance/diagnosis/whole_model.h"

#include <chrono>

#include "conformance/backends/reference_limit.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

// Of all the values that a model computes. Below it, the full bounds are quick.
constexpr int64_t kFewestBytesForEarlyBounds = 16 << 20;
constexpr int64_t kBytesThatANodeCosts = 2048;
// The other thread must not take the memory that judging the nodes needs.
constexpr int64_t kRoomForEarlyBounds = 16;

}  // namespace

void WholeModel::start_early_bounds() {
  const int64_t work = run_.total_bytes() + kBytesThatANodeCosts * std::ssize(run_.order());
  if (work < kFewestBytesForEarlyBounds || run_.total_bytes() > memory_limit() / kRoomForEarlyBounds) return;
  // Quantized models have none.
  const auto quantizes = [&](int position) {
    return run_.spec(position) != nullptr && traits_of(*run_.spec(position)).quantizes;
  };
  if (std::ranges::any_of(run_.order(), quantizes)) return;
  pending_ = std::async(std::launch::async, [this] {
    const TimeLimit stoppable(0, [this] { return is_stopped_.load(); });
    const Subject& ours = run_.runnable();
    // Whatever went wrong here shows when the full bounds are computed.
    return guarded([&] { return narrow_bounds(*ours.model, run_.model(), ours.feeds, settings_); })
        .value_or(std::optional<ModelBounds>());
  });
}

void WholeModel::stop_early_bounds() {
  is_stopped_ = true;
  pending_ = {};
}

void WholeModel::wait_for_early_bounds() {
  if (!pending_.valid()) return;
  const TimeLimit limit = reference_limit(options_);
  while (pending_.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) check_time();
  narrow_ = pending_.get();
}

bool WholeModel::is_cleared_early(const std::vector<Value>& outputs) {
  wait_for_early_bounds();
  if (!narrow_) return false;
  const auto is_same_buffer = [](const Value& a, const Value& b) {
    return a.kind() == ValueKind::kTensor && b.kind() == a.kind() && a.tensor().size() > 0 &&
           a.tensor().bytes() == b.tensor().bytes();
  };
  if (std::ranges::equal(outputs, cleared_, is_same_buffer)) return true;
  if (judge_outputs(outputs, *narrow_, {}).mismatch) return false;
  if (cleared_.empty()) cleared_ = outputs;
  return true;
}

const ModelBounds* WholeModel::bounds() {
  if (!bounds_ && obstacle_.empty()) {
    const TimeLimit limit = reference_limit(options_);
    const Subject& ours = run_.runnable();
    absl::StatusOr<ModelBounds> found =
        guarded([&] { return bound_model(*ours.model, run_.model(), ours.feeds, settings_); });
    check_time();
    if (absl::IsResourceExhausted(found.status())) {
      obstacle_ = found.status().message();
    } else {
      bounds_ = value_or_throw(std::move(found));
    }
  }
  return bounds_ ? &*bounds_ : nullptr;
}

Judgement WholeModel::judge(const std::vector<Value>& outputs) {
  if (is_cleared_early(outputs) || bounds() == nullptr) return {};
  return judge_outputs(outputs, *bounds(), {});
}

bool WholeModel::differ(const std::vector<Value>& outputs, const std::vector<Value>& exposed) {
  if (is_cleared_early(outputs) && is_cleared_early(exposed)) return false;
  if (!compare_outputs(outputs, exposed, {}, kEqual)) return false;
  if (bounds() == nullptr) return compare_outputs(outputs, exposed, {}, {.rtol = 1e-2, .atol = 1e-3}).has_value();
  return judge_outputs(outputs, centred_on(exposed, *bounds()), {}).mismatch.has_value();
}

}  // namespace assay
