#include "manifests/readers/json_tree.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"

namespace assay {
namespace {

using Json = nlohmann::json;
using Kind = JsonNode::Kind;

constexpr size_t kDeepestNesting = 64;

// The same text with spaces for its comments and trailing commas, so that every value keeps its place.
std::string as_strict_json(std::string text) {
  constexpr size_t kNone = std::string::npos;
  size_t comma = kNone;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_block = text.compare(i, 2, "/*") == 0;
    if (is_block || text.compare(i, 2, "//") == 0) {
      const size_t closing = is_block ? text.find("*/", i + 2) : text.find_first_of("\r\n", i);
      if (is_block && closing == kNone) break;
      const size_t length = std::min(closing, text.size()) - i + (is_block ? 2 : 0);
      std::fill_n(text.begin() + i, length, ' ');
      i += length - 1;
    } else if (!absl::ascii_isspace(text[i])) {
      if (comma != kNone && (text[i] == ']' || text[i] == '}')) text[comma] = ' ';
      comma = text[i] == ',' ? i : kNone;
      if (text[i] != '"') continue;
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\';
    }
  }
  return text;
}

// The parser reports no positions, so it is given an iterator that tells how far it has read.
struct TrackedIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char* at;
  size_t* consumed;

  const char& operator*() const { return *at; }
  bool operator==(const TrackedIterator& other) const { return at == other.at; }
  TrackedIterator& operator++() {
    ++at;
    ++*consumed;
    return *this;
  }
};

class TreeBuilder : public nlohmann::json_sax<Json> {
 public:
  explicit TreeBuilder(const std::string& text) : text_(as_strict_json(text)), lines_(text) {}

  JsonNode build() {
    Json::sax_parse(TrackedIterator{text_.data(), &consumed_}, {text_.data() + text_.size(), &consumed_}, this);
    return std::move(open_[0].children.at(0));
  }

  bool null() override { return add({}); }
  bool boolean(bool) override { return add({}); }
  bool binary(binary_t&) override { return false; }
  bool number_integer(number_integer_t value) override { return number_float(value, {}); }
  bool number_unsigned(number_unsigned_t value) override { return number_float(value, {}); }
  bool number_float(double value, const std::string&) override { return add({.kind = Kind::kNumber, .number = value}); }
  bool string(std::string& value) override { return add({.kind = Kind::kString, .string = value}); }
  bool start_object(size_t) override { return open(Kind::kObject); }
  bool start_array(size_t) override { return open(Kind::kArray); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& value) override {
    key_ = value;
    key_begin_ = next_token().begin;
    return true;
  }

  bool parse_error(size_t position, const std::string&, const Json::exception& error) override {
    const std::string_view what = error.what();
    const size_t cause = what.find(": ");
    throw ReadError(
        lines_.line_at(std::max<size_t>(position, 1) - 1),
        absl::StrCat("not valid JSON: ", what.substr(cause == std::string_view::npos ? 0 : cause + 2, 200)));
  }

 private:
  // A number's end is known only after one more byte has been read.
  Span next_token() {
    const size_t begin = text_.find_first_not_of(" \t\r\n,:", token_end_);
    const bool is_number = text_[begin] == '-' || absl::ascii_isdigit(text_[begin]);
    token_end_ = is_number ? std::min(text_.find_first_not_of("0123456789+-.eE", begin), text_.size()) : consumed_;
    return {begin, token_end_};
  }

  JsonNode placed(JsonNode node) {
    node.member = node.value = next_token();
    if (open_.back().kind == Kind::kObject) {
      node.key = std::move(key_);
      node.member.begin = key_begin_;
    }
    node.line = lines_.line_at(node.member.begin);
    return node;
  }

  bool add(JsonNode node) {
    open_.back().children.push_back(placed(std::move(node)));
    return true;
  }

  bool open(Kind kind) {
    open_.push_back(placed({.kind = kind}));
    if (open_.size() > kDeepestNesting) throw ReadError(open_.back().line, "nested too deeply for a skip list");
    return true;
  }

  bool close() {
    JsonNode node = std::move(open_.back());
    open_.pop_back();
    node.member.end = node.value.end = next_token().end;
    open_.back().children.push_back(std::move(node));
    return true;
  }

  std::string text_;
  LineIndex lines_;
  size_t consumed_ = 0;
  size_t token_end_ = 0;
  std::string key_;
  size_t key_begin_ = 0;
  std::vector<JsonNode> open_{1};
};

}  // namespace

JsonNode read_json_object(const Manifest& manifest) {
  JsonNode root = TreeBuilder(manifest.text).build();
  if (root.kind != Kind::kObject) throw ReadError(root.line, "expected a JSON object");
  return root;
}

int add_json_list(Manifest& manifest, const JsonNode& node) {
  ItemList& list = manifest.lists.emplace_back(',');
  for (const JsonNode& child : node.children) list.items.push_back(child.member);
  return manifest.lists.size() - 1;
}

Entry json_entry(const JsonNode& parent, const JsonNode& child, int list) {
  const std::string& text = parent.kind == Kind::kObject ? child.key : child.string;
  return {.line = child.line,
          .text = text,
          .section = parent.key,
          .pattern = {text},
          .item = child.member,
          .name = child.value,
          .list = list};
}

void add_json_problem(Manifest& manifest, const JsonNode& node, std::string cause) {
  const std::string_view text = manifest.at(node.member);
  add_problem(manifest, node.line, text.substr(0, text.find_first_of("\r\n")), std::move(cause));
}

std::vector<std::string> json_reasons(const Manifest& manifest) {
  return reasons_by_line(split_lines(manifest.text, "//"));
}

}  // namespace assay
