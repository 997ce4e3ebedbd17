#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "manifests/entries/manifest.h"
#include "manifests/matching/classifier.h"
#include "manifests/readers/read_manifest.h"
#include "manifests/testing/sample_run.h"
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
