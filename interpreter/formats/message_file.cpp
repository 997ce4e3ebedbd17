#include "interpreter/formats/message_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <onnx/defs/parser.h>
#include <onnx/onnx_pb.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "interpreter/common/nesting.h"
#include "interpreter/common/status.h"
#include "support/files.h"

namespace assay {
namespace {

// Room for the types and tensors of the innermost graph.
constexpr int kInnerLevels = 50;

// ONNX's text parser recurses without a limit.
void check_bracket_depth(std::string_view source) {
  int depth = 0;
  for (size_t i = 0; i < source.size(); ++i) {
    const char c = source[i];
    if (c == '#') {
      i = std::min(source.find('\n', i), source.size());
    } else if (c == '"') {
      for (++i; i < source.size() && source[i] != '"'; ++i) i += source[i] == '\\' ? 1 : 0;
    } else if (c == ')' || c == '}') {
      --depth;
    } else if ((c == '(' || c == '{') && ++depth > kDeepestNesting + kInnerLevels) {
      over_limit("its graphs or types nest more than ", kDeepestNesting, " deep");
    }
  }
}

}  // namespace

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  return absl::EqualsIgnoreCase(path.extension().native(), extension);
}

void refuse_placeholder(std::string_view start, std::string_view expected) {
  require(!start.empty(), "it is empty, not ", expected);
  require(!start.starts_with("version https://git-lfs"), "it is a Git LFS pointer, not ", expected,
          ": run `git lfs pull`");
  require(!absl::StripLeadingAsciiWhitespace(absl::StripPrefix(start, "\xEF\xBB\xBF")).starts_with('<'),
          "it is a web page or XML, not ", expected);
}

void refuse_message(std::string_view start, std::string_view expected) {
  refuse_placeholder(start, text("an ONNX ", expected));
  invalid("it is truncated, damaged or not an ONNX ", expected);
}

std::shared_ptr<onnx::ModelProto> parse_model_proto(std::string_view bytes) {
  auto model = std::make_shared<onnx::ModelProto>();
  if (bytes.size() > INT_MAX) over_limit("a model file holds at most 2 GiB: store its weights as external data");
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  // A subgraph is three messages deep: node, attribute, graph. Protobuf's default would allow only 31 of them.
  stream.SetRecursionLimit(3 * kDeepestNesting + kInnerLevels);
  if (!model->ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage() || !model->has_graph())
    refuse_message(bytes, "model");
  return model;
}

std::shared_ptr<onnx::ModelProto> read_model_proto(const std::filesystem::path& path) {
  const bool is_text = has_extension(path, ".onnxtxt");
  const std::string content = value_or_throw(is_text ? read_text_file(path) : read_file(path));
  return at_place(path.string(), [&] {
    if (!is_text) return parse_model_proto(content);
    require(!absl::StripAsciiWhitespace(content).empty(), "it is empty, not an ONNX model");
    check_bracket_depth(content);
    auto model = std::make_shared<onnx::ModelProto>();
    const auto status = onnx::OnnxParser::Parse(*model, content.c_str());
    // The text syntax too opens with '<'.
    const bool is_markup = absl::StrContains(content, "</");
    if (!status.IsOK() && (is_markup || !absl::StrContains(content, '<'))) refuse_placeholder(content, "an ONNX model");
    require(status.IsOK(), absl::StrReplaceAll(status.ErrorMessage(), {{"\n", " "}, {"\r", ""}}));
    return model;
  });
}

}  // namespace assay
