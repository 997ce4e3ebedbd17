#include "interpreter/common/status.h"

#include <new>

namespace assay {

absl::Status current_exception_status() {
  try {
    throw;
  } catch (const Error& error) {
    if (error.category() == Error::Category::kUnsupported) return absl::UnimplementedError(error.what());
    if (error.category() == Error::Category::kLimit) return absl::ResourceExhaustedError(error.what());
    return absl::InvalidArgumentError(error.what());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::length_error&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

void throw_if_error(const absl::Status& status) {
  if (status.ok()) return;
  if (absl::IsUnimplemented(status)) unsupported(status.message());
  if (absl::IsResourceExhausted(status)) over_limit(status.message());
  invalid(status.message());
}

void rethrow_at(std::string_view place) {
  const absl::Status status = current_exception_status();
  throw_if_error({status.code(), text(place, place.empty() ? "" : ": ", status.message())});
  __builtin_unreachable();
}

}  // namespace assay
