#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "manifests/entries/manifest.h"
#include "manifests/entries/regex.h"

namespace assay {

// The class in ONNX's runner for a folder of the official suite, such as "node". Empty for any other folder.
std::string_view runner_class_of(std::string_view folder);

// The test's name in a form that has one spelling.
std::string name_in_form(const TestFacts& test, NameForm form);

// Every spelling of the test that a pattern of this form may match.
std::vector<std::string> names_in_form(const TestFacts& test, NameForm form);

// kGlob where the text holds a wildcard or a set such as `[ab]`, and otherwise kExact.
Syntax glob_or_exact(std::string_view text);
bool has_wildcard(std::string_view text);

// Tells whether a whole name matches any of the globs. With none, every name does.
std::function<bool(std::string_view)> name_filter(const std::vector<std::string>& globs);

// A name or glob as people write it in a list: test_abs, test_abs_cpu, Suite.test_*, or a pytest node id.
Pattern listed_name(std::string_view text);

// The test's name in the style of an entry that was read with listed_name().
std::string spell_listed_name(const Regex& pattern, const Entry& entry, const TestFacts& test);

// A regex for ONNX's runner that matches this test alone, on the devices that the entry matches it on.
std::string spell_device_regex(const Regex& pattern, const Entry&, const TestFacts& test);

// A regex that is found in just the names that the pattern matches.
std::string to_regex(const Pattern& pattern);

// Why the pattern cannot be used; empty where it can.
std::string pattern_fault(const Pattern& pattern);

// The pattern as near to a test's name as it gets: without anchors, outer wildcards, group or device.
std::string_view pattern_stem(const Pattern& pattern);

// Whether a pattern that matches the test spells out its whole name, as `^test_abs_cpu` does.
bool is_exact_name(const Pattern& pattern, const TestFacts& test);

// A backslash before each character that is special in a regex.
std::string escape_regex(std::string_view text);

}  // namespace assay
