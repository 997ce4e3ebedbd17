#pragma once

#include "conformance/goldens/case_folder.h"
#include "conformance/goldens/golden.h"

namespace assay {

// Adds provenance.json: the hash of each file so far, and how the goldens were made. `kept` names those that
// are the user's own.
void add_provenance(const std::vector<Golden>& goldens, const GoldenSettings& settings, FileSet& files,
                    const FileCopies& copies = {}, const std::set<std::string>& kept = {});

struct Provenance {
  std::string assay_version;
  GoldenSettings settings;
  std::map<std::string, std::string> hashes;  // by path
  std::set<std::string> kept;
};

// Empty where the folder has none. A newer format is an error.
std::optional<Provenance> read_provenance(const std::filesystem::path& folder);

}  // namespace assay
