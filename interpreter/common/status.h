#pragma once

#include <type_traits>

#include "absl/status/statusor.h"
#include "reference_ops/base/error.h"

// Inside the library a fault is an Error; at its public functions, a status. Invalid is InvalidArgument, unsupported is
// Unimplemented, and a limit is ResourceExhausted.
namespace assay {

// For use in a catch block.
absl::Status current_exception_status();

void throw_if_error(const absl::Status& status);

template <class T>
T value_or_throw(absl::StatusOr<T> result) {
  throw_if_error(result.status());
  return *std::move(result);
}

// Runs `body`, and gives its result or what it threw.
template <class F>
auto guarded(const F& body) {
  using Result = decltype(body());
  using Guarded = std::conditional_t<std::is_void_v<Result>, absl::Status, absl::StatusOr<Result>>;
  try {
    if constexpr (std::is_void_v<Result>) {
      body();
      return absl::OkStatus();
    } else {
      return Guarded(body());
    }
  } catch (...) {
    return Guarded(current_exception_status());
  }
}

// For use in a catch block: throws again as "place: cause".
[[noreturn]] void rethrow_at(std::string_view place);

// Runs `body`, and puts `place` before the message of whatever it throws.
template <class F>
decltype(auto) at_place(std::string_view place, const F& body) {
  try {
    return body();
  } catch (...) {
    rethrow_at(place);
  }
}

}  // namespace assay
