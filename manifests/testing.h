#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "manifests/classifier.h"
#include "manifests/manifest.h"
#include "manifests/test_record.h"
#include "support/files.h"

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

// The run that the lists in test_data/manifests are written for.
inline std::vector<TestRecord> sample_run() {
  const auto ran = [](const char* name, const char* op, Outcome outcome) {
    return TestRecord{{name, "node", {op}, {"float32"}, 13}, outcome};
  };
  using enum Outcome;
  return {ran("test_abs", "Abs", kPass),     ran("test_neg", "Neg", kPass),        ran("test_cos", "Cos", kPass),
          ran("test_cast_a", "Cast", kPass), ran("test_cast_b", "Cast", kRefused), ran("test_cast_c", "Cast", kRefused),
          ran("test_det", "Det", kMismatch)};
}

// A file in a folder of its own, for the length of a test.
class ScratchFile {
 public:
  ScratchFile(const std::string& name, const std::string& content) {
    std::string folder = testing::TempDir() + "assay liste é XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
    path_ = std::filesystem::path(folder) / name;
    EXPECT_TRUE(write_file(path_, content).ok());
  }
  ScratchFile(const ScratchFile&) = delete;
  ~ScratchFile() { std::filesystem::remove_all(path_.parent_path()); }

  const std::filesystem::path& path() const { return path_; }
  std::string content() const { return value_of(read_file(path_)); }

 private:
  std::filesystem::path path_;
};

}  // namespace assay
