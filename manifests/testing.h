#pragma once

#include <gmock/gmock.h>

#include <stdexcept>
#include <string>

#include "manifests/classifier.h"
#include "manifests/manifest.h"

// Helpers of this layer's tests.
namespace assay {

template <class T>
T value_of(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

inline Manifest parsed(const std::string& file, const std::string& text) {
  return value_of(parse_manifest(file, text));
}

inline std::string error_of(const std::string& file, const std::string& text) {
  return std::string(parse_manifest(file, text).status().message());
}

inline std::string class_of(const Manifest& manifest, const TestFacts& test, Outcome outcome = Outcome::kError,
                            const ManifestOptions& options = {}) {
  return std::string(
      to_string(value_of(Classifier::of({manifest}, options)).classify(test, outcome, "", false).test_class));
}

}  // namespace assay
