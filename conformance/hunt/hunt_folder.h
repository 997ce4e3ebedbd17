#pragma once

#include "conformance/goldens/case_folder.h"
#include "conformance/hunt/findings.h"
#include "support/folder_lock.h"

namespace assay {

// A hunt's --out. It is up to date after each finding, so that a hunt which is killed loses none.
class HuntFolder {
 public:
  // From here on the folder reads as failed, until a finished hunt is saved.
  HuntFolder(const std::filesystem::path& folder, const HuntRecord& record);

  // Moves the cases of an earlier hunt from findings/ to earlier_findings/.
  void set_aside_earlier_findings() const;
  // Gives the case's folder.
  std::filesystem::path add_case(const std::string& name, const FileSet& files) const;
  // hunt.json and the usual reports.
  void save(const HuntRecord& record) const;

 private:
  std::filesystem::path folder_;
  FolderLock lock_;
};

}  // namespace assay
