#include "conformance/backends/protocol.h"

#include "conformance/json_integer.h"
#include "interpreter/common/status.h"
#include "interpreter/value_files.h"

namespace assay {
namespace {

constexpr size_t kLongestLine = 64 << 20;
constexpr int64_t kLargestAttachment = INT32_MAX;

std::string kind_name(ValueKind kind) {
  return std::string(to_string(kind == ValueKind::kAbsent ? ValueKind::kTensor : kind));
}

ValueKind read_kind(const Json& item) {
  const std::string name = item.value("kind", "tensor");
  for (const ValueKind kind : {ValueKind::kTensor, ValueKind::kSequence, ValueKind::kOptional, ValueKind::kMap}) {
    if (to_string(kind) == name) return kind;
  }
  invalid("'", name, "' is not a kind of value");
}

Json attach(const Value& value, const std::string& name, std::string& attachments) {
  const std::string bytes = value_or_throw(serialize_value(value, name));
  attachments += bytes;
  return {{"kind", kind_name(value.kind())}, {"size", bytes.size()}};
}

std::string read_attachment(const Json& item, ByteSource& source) {
  const auto size = integer_of<int64_t>(item.at("size"));
  require(size >= 0 && size <= kLargestAttachment, "an attachment of ", size, " bytes is out of range");
  return source.read_bytes(size);
}

Value read_attached_value(const Json& item, ByteSource& source) {
  if (item.contains("path")) return value_or_throw(read_value(item["path"].get<std::string>(), read_kind(item)));
  return value_or_throw(parse_value(read_attachment(item, source), read_kind(item)));
}

}  // namespace

std::string ByteSource::read_line() {
  size_t end = buffer_.find('\n', start_);
  while (end == std::string::npos) {
    const size_t searched = buffer_.size();
    require(searched - start_ < kLongestLine, "a line is longer than ", kLongestLine, " bytes");
    receive(buffer_);
    end = buffer_.find('\n', searched);
  }
  return read_bytes(end + 1 - start_);
}

std::string ByteSource::read_bytes(size_t count) {
  while (buffer_.size() - start_ < count) receive(buffer_);
  std::string bytes = buffer_.substr(start_, count);
  start_ += count;
  if (start_ >= buffer_.size() - start_) {
    buffer_.erase(0, start_);
    start_ = 0;
  }
  return bytes;
}

std::string encode(const Greeting& greeting) {
  return to_line({{"protocol", kProtocolVersion}, {"name", greeting.name}, {"version", greeting.version}}) + "\n";
}

std::string encode(const Request& request) {
  std::string attachments = request.model_bytes;
  Json header = {{"inputs", Json::array()}, {"outputs", Json::array()}};
  header["model"] =
      request.model_path.empty() ? Json{{"size", attachments.size()}} : Json{{"path", request.model_path.native()}};
  for (const auto& [name, value] : request.inputs)
    header["inputs"].emplace_back(attach(value, name, attachments))["name"] = name;
  for (const ValueInfo& output : request.outputs)
    header["outputs"].push_back({{"name", output.name}, {"kind", kind_name(output.type.kind)}});
  if (request.runs > 1) header.update({{"run", request.run}, {"runs", request.runs}});
  return to_line(header) + "\n" + attachments;
}

std::string encode(const Reply& reply) {
  std::string attachments;
  Json header = {{"status", reply.outcome == Outcome::kPass ? "ok" : to_string(reply.outcome)}};
  if (reply.outcome != Outcome::kPass) header["message"] = reply.message;
  if (!reply.blames_model) header["blames_model"] = false;
  for (const Value& value : reply.outputs) header["outputs"].push_back(attach(value, "", attachments));
  if (!reply.notes.empty()) header["notes"] = reply.notes;
  return to_line(header) + "\n" + attachments;
}

Greeting read_greeting(ByteSource& source) {
  const Json header = parse_json(source.read_line());
  const auto version = integer_of<int64_t>(header.at("protocol"));
  require(version == kProtocolVersion, "it uses protocol version ", version, ", but this release of assay uses ",
          kProtocolVersion);
  return {header.at("name"), header.value("version", ""), header.value("warnings", std::vector<std::string>())};
}

Request read_request(ByteSource& source) {
  const Json header = parse_json(source.read_line());
  Request request;
  const Json& model = header.at("model");
  request.model_path = model.value("path", "");
  if (request.model_path.empty()) request.model_bytes = read_attachment(model, source);
  for (const Json& input : header.at("inputs"))
    request.inputs.emplace_back(input.at("name"), read_attached_value(input, source));
  for (const Json& output : header.at("outputs")) request.outputs.push_back({output.at("name"), {read_kind(output)}});
  request.run = integer_of<int64_t>(header.value("run", Json(0)));
  request.runs = integer_of<int64_t>(header.value("runs", Json(1)));
  return request;
}

Reply read_reply(ByteSource& source) {
  const Json header = parse_json(source.read_line());
  const std::string status = header.at("status");
  require(status == "ok" || status == "refused" || status == "error" || status == "crash", "'", status,
          "' is not a status");
  Reply reply{parse_outcome(status).value_or(Outcome::kPass), header.value("message", "")};
  for (const Json& output : header.value("outputs", Json::array()))
    reply.outputs.push_back(read_attached_value(output, source));
  reply.notes = header.value("notes", std::vector<std::string>());
  reply.blames_model = header.value("blames_model", true);
  return reply;
}

}  // namespace assay
