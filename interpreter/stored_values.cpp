#include "interpreter/stored_values.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "interpreter/common/status.h"
#include "interpreter/formats/value_proto.h"
#include "support/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

class Places {
 public:
  Places(const std::vector<fs::path>& files, const std::vector<ValueInfo>& declared)
      : files_(files), declared_(declared), file_at_(declared.size()) {
    for (size_t place = 0; place < declared.size(); ++place)
      by_name_[declared[place].type.kind].emplace(declared[place].name, place);
    for (const fs::path& file : files) contents_.push_back(value_or_throw(read_file(file)));
    for (size_t file = 0; file < files.size(); ++file) {
      if (!place_by_name(file)) unnamed_.push_back(file);
    }
  }

  bool is_free(size_t place) const { return !file_at_[place]; }
  size_t unnamed_count() const { return unnamed_.size(); }

  template <class F>
  void place_the_rest(const F& is_eligible) {
    auto file = unnamed_.begin();
    for (size_t place = 0; place < declared_.size() && file != unnamed_.end(); ++place) {
      if (is_free(place) && is_eligible(place)) file_at_[place] = *file++;
    }
  }

  Value take(size_t place) {
    const size_t file = file_at_[place].value_or(0);
    const std::string bytes = std::move(contents_[file]);
    return at_place(files_[file].native(), [&] {
      return parse_value_proto(bytes, declared_[place].type.kind, fs::absolute(files_[file]).parent_path());
    });
  }

 private:
  bool place_by_name(size_t file) {
    if (declared_.size() == 1) return false;
    for (const auto& [kind, places] : by_name_) {
      const std::string name = name_in_value_proto(contents_[file], kind);
      const auto [first, last] = places.equal_range(name);
      if (name.empty() || first == last) continue;
      // A model may list one output twice.
      const auto free = std::find_if(first, last, [&](const auto& named) { return is_free(named.second); });
      if (free != last) {
        file_at_[free->second] = file;
        return true;
      }
      // For a plain copy of a file the order makes no difference.
      const size_t other = file_at_[first->second].value_or(0);
      require(contents_[other] == contents_[file], files_[file].native(), ": it holds a value named '", name,
              "', and so does ", files_[other].filename().native());
    }
    return false;
  }

  const std::vector<fs::path>& files_;
  const std::vector<ValueInfo>& declared_;
  std::map<ValueKind, std::multimap<std::string, size_t>> by_name_;
  std::vector<std::string> contents_;
  std::vector<std::optional<size_t>> file_at_;
  std::vector<size_t> unnamed_;
};

}  // namespace

Feeds read_input_files(const std::vector<fs::path>& files, const ModelOutline& model) {
  if (files.size() > model.inputs.size()) {
    invalid(files.front().parent_path().native(), ": ", files.size(), " inputs are given, but the model has ",
            model.inputs.size());
  }
  std::set<std::string> required;
  for (const ValueInfo& input : model.required_inputs) required.insert(input.name);
  const auto is_required = [&](size_t place) { return required.contains(model.inputs[place].name); };

  Places places(files, model.inputs);
  size_t free_and_required = 0;
  for (size_t i = 0; i < model.inputs.size(); ++i) free_and_required += places.is_free(i) && is_required(i) ? 1 : 0;
  places.place_the_rest([&](size_t place) { return is_required(place) || places.unnamed_count() > free_and_required; });
  Feeds feeds;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    if (!places.is_free(i)) feeds[model.inputs[i].name] = places.take(i);
  }
  return feeds;
}

std::vector<Value> read_output_files(const std::vector<fs::path>& files, const std::vector<ValueInfo>& declared) {
  require(files.size() == declared.size(), files.size(), " outputs are given, but the model has ", declared.size());
  Places places(files, declared);
  places.place_the_rest([](size_t) { return true; });
  std::vector<Value> outputs;
  outputs.reserve(declared.size());
  for (size_t i = 0; i < declared.size(); ++i) outputs.push_back(places.take(i));
  return outputs;
}

}  // namespace assay
