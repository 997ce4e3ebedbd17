#pragma once

#include <string>
#include <string_view>

#include "manifests/entries/manifest.h"

// How a reader hands over what it has found.
namespace assay {

// An entry whose item and name are `part`, a view into the manifest's text.
Entry entry_at(const Manifest& manifest, int line, std::string_view part);

// Adds the entry, or a problem where its pattern is a regex that cannot be compiled.
void add_entry(Manifest& manifest, Entry entry);

// Quotes no more than the start of `text`, since one long line may hold many problems.
void add_problem(Manifest& manifest, int line, std::string_view text, std::string cause);

}  // namespace assay
