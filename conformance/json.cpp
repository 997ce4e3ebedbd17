#include "conformance/json.h"

#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/own_files.h"

namespace assay {
namespace {

// Copying and printing recurse, so deeper nesting could overflow the stack.
constexpr int kMaxDepth = 200;

void check_depth(const Json& json, int depth) {
  if (depth > kMaxDepth) over_limit("it nests more than ", kMaxDepth, " deep");
  if (!json.is_structured()) return;
  for (const Json& child : json) check_depth(child, depth + 1);
}

}  // namespace

Json parse_json(std::string_view source) {
  try {
    Json json = Json::parse(source);
    check_depth(json, 0);
    return json;
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    invalid("it is not JSON: ", message.substr(message.find("] ") + 2, 200));
  }
}

Json read_json(const std::filesystem::path& path) {
  const std::string source = value_or_throw(read_text_file(path));
  return at_place(path.native(), [&] { return parse_json(source); });
}

std::string to_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string to_text(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

void write_json(const std::filesystem::path& path, const Json& json) {
  throw_if_error(write_own_files({{path, to_text(json)}}));
}

void check_format(const Json& json, int newest, std::string_view what) {
  require(json.is_object() && json.contains("format") && json["format"].is_number_integer(), "it is not ", what,
          ": it has no format number");
  const int64_t format = json["format"];
  if (format > newest)
    unsupported("it has format ", format, ", but this release reads up to format ", newest, ": upgrade onnx-assay");
  require(format >= 1, "format ", format, " does not exist");
}

}  // namespace assay
