#include "conformance/results/results_json.h"

#include "conformance/json_integer.h"
#include "interpreter/common/status.h"
#include "support/files.h"

namespace assay {
namespace {

constexpr std::string_view kCasesOpening = "\n \"cases\": [";

// Empty and false fields are left out, which halves the size of a file.
template <class T>
void put(Json& json, const char* key, const T& value) {
  if (value != T()) json[key] = value;
}

template <class T>
void get(const Json& json, const char* key, T& value) {
  const auto found = json.find(key);
  if (found == json.end() || found->is_null()) return;
  at_place(key, [&] {
    if constexpr (std::signed_integral<T>) {
      value = integer_of<T>(*found);
    } else {
      found->get_to(value);
    }
  });
}

// Each names the plain fields once, for writing and for reading.
template <class Case, class F>
void for_each_case_field(Case& result, const F& field) {
  field("group", result.facts.group);
  field("ops", result.facts.ops);
  field("types", result.facts.types);
  field("opset", result.facts.opset);
  field("folder", result.folder);
  field("log", result.log);
  field("notes", result.notes);
  field("seconds", result.seconds);
  field("flaky", result.flaky);
  field("unconfirmed", result.unconfirmed);
  field("listed_tolerance", result.listed_tolerance);
  field("rounding_sized", result.is_rounding_sized);
  field("passes_with", result.passes_with);
  field("elements", result.elements);
  field("remark", result.verdict.remark);
  field("expired", result.verdict.expired);
}

template <class Entry, class F>
void for_each_entry_field(Entry& entry, const F& field) {
  field("file", entry.file);
  field("line", entry.line);
  field("text", entry.text);
  field("reason", entry.reason);
  field("issue", entry.issue);
}

template <class Run, class F>
void for_each_run_field(Run& results, const F& field) {
  field("assay_version", results.assay_version);
  field("backend", results.backend);
  field("backend_version", results.backend_version);
  field("suite", results.suite);
  field("suite_version", results.suite_version);
  field("suite_folders", results.suite_folders);
  field("started", results.started);
  field("night", results.night);
  field("seconds", results.seconds);
  field("manifests", results.manifests);
  field("repeat_flags", results.repeat_flags);
  field("strict", results.strict);
  field("has_baseline", results.has_baseline);
  field("shard", results.shard.index);
  field("shards", results.shard.count);
  field("selection", results.selection);
  field("planned", results.planned);
  field("vanished", results.vanished);
}

// Those that are written only where they apply.
template <class Run, class F>
void for_each_rare_run_field(Run& results, const F& field) {
  field("backend_options", results.backend_options);
  field("backend_digest", results.backend_digest);
  field("filters", results.filters);
  field("unfinished", results.unfinished);
}

auto writer(Json& json) {
  return [&json](const char* key, const auto& value) { put(json, key, value); };
}

auto reader(const Json& json) {
  return [&json](const char* key, auto& value) { get(json, key, value); };
}

ErrorMap error_map_from_json(const Json& json) {
  ErrorMap map{{}, integer_of<int>(json.at("columns")), json.at("cells")};
  for (const Json& size : json.at("shape")) map.shape.push_back(integer_of<int64_t>(size));
  return map;
}

}  // namespace

Json error_map_to_json(const ErrorMap& map) {
  return {{"shape", map.shape}, {"columns", map.columns}, {"cells", map.cells}};
}

Json case_to_json(const CaseResult& result) {
  Json json = {{"name", result.facts.name},
               {"outcome", to_string(result.outcome)},
               {"class", to_string(result.verdict.test_class)},
               {"message", result.message}};
  for_each_case_field(result, writer(json));
  if (result.judged < 1) json["judged"] = result.judged;
  put(json, "change", to_string(result.change));
  if (result.verdict.entry) for_each_entry_field(*result.verdict.entry, writer(json["entry"]));
  if (result.needed_rtol) json["needs"] = {{"rtol", *result.needed_rtol}, {"atol", result.needed_atol.value_or(0)}};
  if (result.error_map) json["error_map"] = error_map_to_json(*result.error_map);
  return json;
}

CaseResult case_from_json(const Json& json) {
  require(json.is_object() && json.contains("name") && json.contains("outcome"), "a case needs a name and an outcome");
  CaseResult result;
  get(json, "name", result.facts.name);
  try {
    const std::optional<Outcome> outcome = parse_outcome(json.value("outcome", ""));
    require(outcome.has_value(), to_line(json["outcome"]), " is not an outcome");
    result.outcome = *outcome;
    const std::optional<TestClass> test_class =
        json.contains("class") ? parse_test_class(json.value("class", ""))
                               : Classifier().classify(result.facts, *outcome, "", false).test_class;
    require(test_class.has_value(), "'", json.value("class", ""), "' is not a class");
    result.verdict.test_class = *test_class;
    get(json, "message", result.message);
    get(json, "judged", result.judged);
    for_each_case_field(result, reader(json));
    const std::string changed = json.value("change", "");
    for (const Change change : {Change::kBroke, Change::kFixed, Change::kFailsDifferently, Change::kNew}) {
      if (changed == to_string(change)) result.change = change;
    }
    if (json.contains("entry")) for_each_entry_field(result.verdict.entry.emplace(), reader(json["entry"]));
    if (json.contains("needs")) {
      result.needed_rtol = json["needs"].at("rtol").get<double>();
      result.needed_atol = json["needs"].at("atol").get<double>();
    }
    if (const auto map = json.find("error_map"); map != json.end()) result.error_map = error_map_from_json(*map);
  } catch (...) {
    rethrow_at(text("case '", result.facts.name, "'"));
  }
  return result;
}

Json header_to_json(const Results& results) {
  Json json = {{"format", kResultsFormat},
               {"complete", results.is_complete()},
               {"passed", results.findings().empty()},
               {"verdict", results.headline()}};
  for_each_run_field(results, [&](const char* key, const auto& value) { json[key] = value; });
  for_each_rare_run_field(results, writer(json));
  for (const TestClass test_class : kTestClasses) json["counts"][to_string(test_class)] = results.count(test_class);
  return json;
}

Results results_from_json(const Json& json) {
  check_format(json, kResultsFormat, "a results file");
  require(json.contains("cases") && json["cases"].is_array(), "it is not a results file: it has no list of cases");
  Results results;
  for (const Json& item : json["cases"]) results.cases.push_back(case_from_json(item));
  results.planned = std::ssize(results.cases);
  for_each_run_field(results, reader(json));
  for_each_rare_run_field(results, reader(json));
  require(results.planned >= std::ssize(results.cases), "it holds more cases than were planned");
  require(results.shard.exists(), "shard ", results.shard.index, "/", results.shard.count, " does not exist");
  return results;
}

std::string serialize_results(const Results& results) {
  std::string out = "{";
  const Json header = header_to_json(results);
  for (const auto& [key, value] : header.items()) out += text("\n \"", key, "\": ", to_line(value), ",");
  out += kCasesOpening;
  for (const CaseResult& result : results.cases)
    out += text(out.back() == '[' ? "\n  " : ",\n  ", to_line(case_to_json(result)));
  return out + "\n ]\n}\n";
}

std::optional<ResultsHeader> read_results_header(const std::filesystem::path& file) {
  constexpr size_t kFirstSize = 1 << 12;
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(file, unknown)) return std::nullopt;
  for (size_t size = kFirstSize;; size *= 4) {
    std::string start = read_start(file, size);
    const size_t cases = start.find(kCasesOpening);
    if (cases == std::string::npos && start.size() == size && start.starts_with("{\n \"")) continue;
    if (cases == std::string::npos) return std::nullopt;
    start.resize(cases + kCasesOpening.size());
    const auto parse = [&]() -> std::optional<ResultsHeader> {
      const Json json = parse_json(start + "]}");
      // We write that key last, so a file that lacks it here has been laid out anew.
      if (!json.contains("verdict")) return std::nullopt;
      ResultsHeader header{results_from_json(json)};
      for (const Json& count : json.at("counts")) header.case_count += integer_of<int>(count);
      return header;
    };
    // Reading the whole file says better what is wrong with it.
    return guarded(parse).value_or(std::nullopt);
  }
}

Results read_results(const std::filesystem::path& path) {
  const std::filesystem::path file = std::filesystem::is_directory(path) ? path / kResultsFile : path;
  const Json json = read_json(file);
  return at_place(file.native(), [&] { return results_from_json(json); });
}

}  // namespace assay
