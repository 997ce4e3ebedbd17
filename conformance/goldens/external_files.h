#pragma once

#include "conformance/goldens/case_folder.h"
#include "conformance/subjects/subject.h"

namespace assay {

// The files that hold a model's external data, which a copy of it needs beside it.
FileCopies external_files(const Subject& subject);

}  // namespace assay
