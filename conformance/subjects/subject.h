#pragma once

#include "conformance/subjects/seeded_inputs.h"
#include "conformance/suites/case.h"

namespace assay {

// A model or a case, and where its inputs come from.
struct SubjectOptions {
  std::filesystem::path path;
  // These win over a case's own, and later ones over earlier ones. With no name, it is a .npz of named arrays.
  std::vector<std::pair<std::string, std::filesystem::path>> inputs;
  std::optional<uint64_t> seed;  // for the inputs that are still missing
  DimensionSizes dimensions;
  int data_set = 0;
  bool every_data_set = false;  // for `input_sets_of`
};

// A model with one set of inputs: what `run`, `golden`, `diff` and `reduce` work on.
struct Subject {
  static Subject open(const SubjectOptions& options);

  // Where its external data lies; empty for a model that has no file.
  std::filesystem::path folder() const;
  // Errors name the file.
  Model load(const LoadOptions& options) const;
  // Runs `body`, which runs the model on these inputs. Errors name the file, and any sizes that were guessed.
  template <class F>
  decltype(auto) explaining_errors(const F& body) const {
    try {
      return body();
    } catch (...) {
      rethrow_explained();
    }
  }
  [[noreturn]] void rethrow_explained() const;

  std::string name;
  std::filesystem::path model_path;
  std::shared_ptr<onnx::ModelProto> model;
  ModelOutline outline;
  Feeds feeds;
  std::vector<std::string> guessed_dimensions;
};

struct NamedFeeds {
  std::string name;
  Feeds feeds;
};

// All of a case's data sets if the options ask for them and replace no input. Otherwise the subject's own, with no
// name.
std::vector<NamedFeeds> input_sets_of(const Subject& subject, const SubjectOptions& options);

}  // namespace assay
