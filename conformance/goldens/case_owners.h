#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace assay {

// Whose the files in a case's folder are, by its provenance.json. Paths lie within the folder.
struct CaseOwners {
  static CaseOwners of(const std::filesystem::path& folder);

  bool is_wholly_ours() const { return claimed.empty() && others.empty(); }

  std::set<std::string> ours;
  std::set<std::string> claimed;  // part of the case, but the user has written or edited them
  std::set<std::string> others;   // no part of it; links and empty folders too
};

}  // namespace assay
