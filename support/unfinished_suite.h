#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace assay {

inline constexpr std::string_view kUnfinishedFile = "assay-unfinished.txt";

// Keeps a file in a suite's folder that lists the parts which a command has set out to write, so that the cases so far
// cannot pass for the whole suite if it is killed or fails. The caller holds the folder's lock. Failures throw.
class UnfinishedSuite {
 public:
  // `parts` are paths within `folder`.
  UnfinishedSuite(std::filesystem::path folder, std::set<std::string> parts);
  UnfinishedSuite(const UnfinishedSuite&) = delete;
  UnfinishedSuite& operator=(const UnfinishedSuite&) = delete;
  ~UnfinishedSuite();

  // Takes this command's parts off the list, and removes it unless it has parts of an earlier command.
  void finish();

 private:
  std::filesystem::path folder_;
  std::set<std::string> parts_;
};

// The parts that the folder's list names; none if it has no list.
std::set<std::string> unfinished_parts(const std::filesystem::path& folder);

}  // namespace assay
