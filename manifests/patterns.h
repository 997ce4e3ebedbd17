#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "manifests/manifest.h"

namespace assay {

// The test's name in a form other than kAny.
std::string name_in_form(const TestFacts& test, NameForm form);

// Every spelling of the test that a pattern of this form may match.
std::vector<std::string> names_in_form(const TestFacts& test, NameForm form);

// kGlob where the text holds a wildcard, and otherwise kExact.
Syntax glob_or_exact(std::string_view text);

// A regex that is found in just the names that the pattern matches.
std::string to_regex(const Pattern& pattern);

// Why the pattern cannot be used; empty where it can.
std::string pattern_fault(const Pattern& pattern);

// The pattern less its anchors and its leading and trailing wildcards.
std::string_view pattern_stem(const Pattern& pattern);

// Whether a pattern that matches the test spells out its whole name, as `^test_abs_cpu` does.
bool is_exact_name(const Pattern& pattern, const TestFacts& test);

// A backslash before each character that is special in a regex.
std::string escape_regex(std::string_view text);

}  // namespace assay
