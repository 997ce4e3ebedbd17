#include "conformance/generation/write_cases.h"

#include <set>

#include "reference_ops/base/error.h"
#include "reference_ops/primitives/parallel.h"
#include "support/folder_lock.h"
#include "support/unfinished_suite.h"

namespace assay {

void write_cases(const GenerateOptions& options, const std::vector<std::filesystem::path>& folders,
                 FunctionRef<FileSet(int64_t)> files_of) {
  const FolderLock lock(options.out);
  std::set<std::filesystem::path> parents;
  for (const auto& folder : folders) parents.insert(folder.parent_path());
  for (const auto& parent : parents) restore_displaced_cases(options.out / parent);
  for (const auto& folder : folders) check_may_write(options.out / folder, options.force);
  UnfinishedSuite suite(options.out, std::set<std::string>(folders.begin(), folders.end()));

  parallel_for(std::ssize(folders), 1 << 16, [&](int64_t begin, int64_t end) {
    CaseWriter writer;
    for (int64_t i = begin; i < end; ++i) {
      if (options.interrupted && options.interrupted()) over_limit("interrupted: run it again with --force to finish");
      const FileSet files = files_of(i);
      if (!files.empty()) writer.write(options.out / folders[i], files, options.force);
    }
  });
  suite.finish();
}

}  // namespace assay
