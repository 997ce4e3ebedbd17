#include "interpreter/formats/message_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/json/json.h>
#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>
#include <onnx/onnx_pb.h>
#include <re2/re2.h>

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
// A subgraph is three messages deep: node, attribute, graph. Protobuf's default would allow only 31 of them.
constexpr int kDeepestMessage = 3 * kDeepestNesting + kInnerLevels;

struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int column, std::string_view cause) override {
    if (message.empty()) message = text("line ", line + 1, ", column ", column + 1, ": ", cause);
  }
  std::string message;
};

// ONNX's text syntax too opens with '<', but then a key and a colon follow.
bool is_onnx_text(std::string_view start) {
  static const LazyRE2 kHeader = {R"(^\s*<\s*(ir_version|opset_import)\s*:)", RE2::Latin1};
  return RE2::PartialMatch(start, *kHeader);
}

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

Encoding encoding_of(const std::filesystem::path& path) {
  const auto has_any = [&](std::initializer_list<std::string_view> extensions) {
    return std::ranges::any_of(extensions, [&](std::string_view extension) { return has_extension(path, extension); });
  };
  if (has_any({".onnxtxt", ".onnxtext"})) return Encoding::kOnnxText;
  if (has_any({".textproto", ".txtpb", ".prototxt", ".pbtxt"})) return Encoding::kTextProto;
  return has_any({".json", ".onnxjson"}) ? Encoding::kJson : Encoding::kBinary;
}

bool is_text_model(const std::filesystem::path& path) {
  if (!has_extension(path, ".json")) return encoding_of(path) != Encoding::kBinary;
  static const LazyRE2 kOpening = {
      R"re(^[^{]{0,16}\{\s*"(ir_version|irVersion|graph|opset_import|opsetImport|doc_?[sS]tring)"\s*:)re", RE2::Latin1};
  return RE2::PartialMatch(read_start(path, 256), *kOpening);
}

void parse_text_message(const std::string& source, Encoding encoding, google::protobuf::Message& message) {
  const std::string expected =
      text("an ", message.GetTypeName(), encoding == Encoding::kJson ? " in JSON" : " in protobuf's text format");
  refuse_placeholder(absl::StripAsciiWhitespace(source), expected);
  if (encoding == Encoding::kJson) {
    // The lenient parser would read a null among the values as 0.
    const absl::Status status =
        google::protobuf::json::JsonStringToMessage(source, &message, {.allow_legacy_nonconformant_behavior = false});
    return require(status.ok(), "it is not ", expected, ": ", status.message().substr(0, 400));
  }
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kDeepestMessage);
  const bool is_parsed = parser.ParseFromString(source, &message);
  require(is_parsed, "it is not ", expected, ": ", error.message.substr(0, 400));
}

std::string_view archive_kind(std::string_view start) {
  constexpr size_t kTarMagicEnd = 262;
  if (start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06")) return "a zip archive";
  if (start.substr(0, kTarMagicEnd).ends_with("ustar")) return "a tar archive";
  const auto is_start = [&](std::string_view magic) { return start.starts_with(magic); };
  const auto compressors = {"\x1F\x8B", "BZh", "\xFD\x37zXZ", "\x28\xB5\x2F\xFD"};  // gzip, bzip2, xz, zstd
  return std::ranges::any_of(compressors, is_start) ? "a compressed archive" : "";
}

void refuse_placeholder(std::string_view start, std::string_view expected) {
  require(!start.empty(), "it is empty, not ", expected);
  require(!start.starts_with("version https://git-lfs"), "it is a Git LFS pointer, not ", expected,
          ": run `git lfs pull`");
  require(!absl::StripLeadingAsciiWhitespace(absl::StripPrefix(start, "\xEF\xBB\xBF")).starts_with('<'),
          "it is a web page or XML, not ", expected);
}

void refuse_message(std::string_view start, std::string_view expected) {
  require(!is_onnx_text(start), "it is a model in ONNX's text syntax, whose name must end in .onnxtxt");
  require(!start.starts_with("ir_version:"),
          "it is a model in protobuf's text format, whose name must end in .textproto");
  require(!start.starts_with("{\n") && !start.starts_with("{\""), "it is JSON, so its name must end in .json");
  require(archive_kind(start).empty(), "it is ", archive_kind(start), ", not an ONNX ", expected);
  refuse_placeholder(start, text("an ONNX ", expected));
  invalid("it is truncated, damaged or not an ONNX ", expected);
}

std::shared_ptr<onnx::ModelProto> parse_model_proto(std::string_view bytes) {
  auto model = std::make_shared<onnx::ModelProto>();
  if (bytes.size() > INT_MAX) over_limit("a model file holds at most 2 GiB: store its weights as external data");
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(kDeepestMessage);
  if (!model->ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage() || !model->has_graph())
    refuse_message(bytes, "model");
  return model;
}

std::shared_ptr<onnx::ModelProto> read_model_proto(const std::filesystem::path& path) {
  const Encoding encoding = encoding_of(path);
  const bool is_text = encoding != Encoding::kBinary;
  const std::string content = value_or_throw(is_text ? read_text_file(path) : read_file(path));
  return at_place(path.string(), [&] {
    if (!is_text) return parse_model_proto(content);
    require(!absl::StripAsciiWhitespace(content).empty(), "it is empty, not an ONNX model");
    auto model = std::make_shared<onnx::ModelProto>();
    if (encoding != Encoding::kOnnxText) {
      parse_text_message(content, encoding, *model);
      require(model->has_graph(), "it has no graph");
      return model;
    }
    check_bracket_depth(content);
    const auto status = onnx::OnnxParser::Parse(*model, content.c_str());
    // The text syntax too opens with '<'.
    const bool is_markup = absl::StrContains(content, "</");
    if (!status.IsOK() && (is_markup || !absl::StrContains(content, '<'))) refuse_placeholder(content, "an ONNX model");
    require(status.IsOK(), absl::StrReplaceAll(status.ErrorMessage(), {{"\n", " "}, {"\r", ""}}));
    return model;
  });
}

}  // namespace assay
