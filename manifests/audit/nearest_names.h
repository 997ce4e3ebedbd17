#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

// Finds the names that a mistyped or outdated one may have meant.
class NearestNames {
 public:
  // The more queries there will be, the fewer names each is compared with.
  NearestNames(const std::vector<std::string_view>& names, size_t queries);

  // Up to three, the nearest first.
  std::vector<std::string> find(std::string_view name) const;

 private:
  // A slip leaves the start or the end of a name as it was, so its neighbours in one of these orders include it.
  using Index = std::vector<std::pair<std::string, std::string_view>>;
  Index by_start_;
  Index by_end_;
  size_t reach_;
};

}  // namespace assay
