#include "manifests/writers/rewrite.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/read_manifest.h"
#include "manifests/writers/comments.h"
#include "manifests/writers/line_changes.h"

namespace assay {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
bool starts_comment(std::string_view text) { return text.starts_with('#') || text.starts_with("//"); }

bool is_blank_or_comment(std::string_view text) {
  text = trim(text);
  return text.empty() || starts_comment(text) || (text.starts_with("/*") && text.find("*/") + 2 == text.size());
}

// The spaces before a line's last item would otherwise trail once it is gone.
void drop_exposed_blanks(LineChange& line) {
  const size_t old_end = line.before.find_last_not_of("\r\n");
  if (old_end == kNone || is_blank(line.before[old_end])) return;
  const size_t begin = line.after.find_last_not_of(" \t\r\n") + 1;
  line.after.erase(begin, line.after.find_first_of("\r\n", begin) - begin);
}

// Marks bytes to delete and text to insert, all at the offsets of the original.
class Editor {
 public:
  explicit Editor(const Manifest& manifest) : manifest_(manifest), text_(manifest.text), is_deleted_(text_.size() + 1) {
    const size_t first_break = text_.find_first_of("\r\n");
    if (first_break != kNone) line_end_ = text_.substr(first_break, next_line(text_, first_break) - first_break);
  }

  void apply(const EntryAudit& audit) {
    const Entry& entry = audit.entry;
    if (audit.edit == Edit::kRemove) erase(entry.item);
    if (audit.edit == Edit::kPromote) replace(entry.item, manifest_.dialect->promote(entry, manifest_.at(entry.item)));
    if (audit.edit == Edit::kNarrow) narrow(entry, audit.narrowed_to);
  }

  // Deletes the separators and parents that removed items leave behind.
  void tidy(const ItemList& list) {
    const auto is_removed = [&](Span item) {
      return !item.empty() && is_deleted_[item.begin] && !insertions_.contains(item.begin);
    };
    if (std::ranges::none_of(list.items, is_removed)) return;
    const auto last_kept = std::ranges::find_if_not(list.items.rbegin(), list.items.rend(), is_removed);
    if (last_kept == list.items.rend()) {
      erase(list.owner);
      if (!list.filler.empty()) insertions_[list.items[0].begin] = list.filler;
    }
    if (list.separator == 0) return;
    for (const Span item : list.items) {
      if (is_removed(item)) erase_separator_after(item, list.separator);
    }
    const bool had_trailing_separator = separator_after(list.items.back(), list.separator) != kNone;
    if (last_kept != list.items.rend() && !last_kept->empty() && !had_trailing_separator) {
      erase_separator_after(*last_kept, list.separator);
    }
  }

  // A line that loses all but its comment goes altogether: the comment was that entry's.
  std::vector<LineChange> changes() const {
    std::vector<LineChange> lines;
    auto insertion = insertions_.begin();
    for (size_t start = 0, next = 0; start < text_.size(); start = next) {
      next = std::min(next_line(text_, start), text_.size());
      LineChange& line = lines.emplace_back(std::string(text_.substr(start, next - start)));
      bool is_touched = false;
      bool is_inserted = false;
      for (size_t i = start; i < next; ++i) {
        if (insertion != insertions_.end() && insertion->first == i) {
          line.after += insertion++->second;
          is_inserted = true;
        }
        is_touched |= is_deleted_[i];
        if (!is_deleted_[i] || text_[i] == '\r' || text_[i] == '\n') line.after += text_[i];
      }
      if (is_touched && !is_inserted && is_blank_or_comment(line.after)) line.after.clear();
      if (is_touched) drop_exposed_blanks(line);
    }
    return lines;
  }

 private:
  void erase(Span span) { std::fill(is_deleted_.begin() + span.begin, is_deleted_.begin() + span.end, true); }

  void replace(Span span, std::string text) {
    erase(span);
    insertions_[span.begin] = std::move(text);
  }

  size_t separator_after(Span item, char separator) const {
    for (size_t i = item.end; i < text_.size();) {
      const std::string_view rest = text_.substr(i);
      if (rest[0] == separator) return i;
      if (rest.starts_with("/*")) {
        i += std::min(rest.find("*/"), rest.size()) + 2;
      } else if (starts_comment(rest) || rest[0] == '\r' || rest[0] == '\n') {
        i = next_line(text_, i);
      } else if (is_blank(rest[0])) {
        ++i;
      } else {
        break;
      }
    }
    return kNone;
  }

  // The spaces up to a next item go too, but not those before a comment.
  void erase_separator_after(Span item, char separator) {
    const size_t begin = separator_after(item, separator);
    if (begin == kNone) return;
    size_t end = begin + 1;
    while (end < text_.size() && is_blank(text_[end])) ++end;
    const bool ends_line =
        end == text_.size() || text_[end] == '\r' || text_[end] == '\n' || starts_comment(text_.substr(end));
    erase({begin, ends_line ? begin + 1 : end});
  }

  // What goes between copies of an item. One that has its line to itself gets a line, and its comment, for each.
  std::string between_copies(Span item, char separator) const {
    size_t start = item.begin;
    while (start > 0 && is_blank(text_[start - 1])) --start;
    std::string mark = separator == 0 ? "" : std::string(1, separator);
    if (start == 0 || text_[start - 1] == '\n' || text_[start - 1] == '\r') {
      std::string_view tail = text_.substr(item.end, text_.find_first_of("\r\n", item.end) - item.end);
      if (tail.starts_with(mark)) tail.remove_prefix(mark.size());
      if (is_blank_or_comment(tail)) return absl::StrCat(mark, tail, line_end_, manifest_.at({start, item.begin}));
    }
    return separator == ':' ? mark : mark + " ";
  }

  void narrow(const Entry& entry, const std::vector<std::string>& names) {
    const ItemList no_list;
    const ItemList& list = entry.list < 0 ? no_list : manifest_.lists[entry.list];
    const auto append_copy = [&](std::string* out, const std::string& name) {
      absl::StrAppend(out, manifest_.at({entry.item.begin, entry.name.begin}), name,
                      manifest_.at({entry.name.end, entry.item.end}));
    };
    const std::string copies = absl::StrJoin(names, between_copies(entry.item, list.separator), append_copy);
    replace(entry.item, list.lacks_brackets && names.size() > 1 ? absl::StrCat("[", copies, "]") : copies);
  }

  const Manifest& manifest_;
  std::string_view text_;
  std::string_view line_end_ = "\n";
  std::vector<bool> is_deleted_;
  std::map<size_t, std::string> insertions_;
};

void restore_byte_order_mark(std::vector<LineChange>& lines) {
  const auto first_kept = std::ranges::find_if(lines, [](const LineChange& line) { return !line.after.empty(); });
  (first_kept == lines.end() ? lines[0] : *first_kept).after.insert(0, kByteOrderMark);
  lines[0].before.insert(0, kByteOrderMark);
}

// Why the rewritten file is not what the edits meant; empty where it is.
std::string fault_of(const Manifest& before, const std::vector<EntryAudit>& entries, const std::string& content) {
  const absl::StatusOr<Manifest> after = parse_manifest(before.file, content, before.dialect->name);
  if (!after.ok()) return std::string(after.status().message());
  if (after->is_allow_list != before.is_allow_list) return "it would no longer be an allow list";
  size_t next = 0;
  for (const EntryAudit& audit : entries) {
    const bool keeps_text = audit.edit == Edit::kKeep || audit.edit == Edit::kPromote;
    if (keeps_text && (next >= after->entries.size() || after->entries[next].text != audit.entry.text)) {
      return absl::StrCat("the entry at line ", audit.entry.line, " would change");
    }
    const size_t end = next + (keeps_text ? 1 : audit.narrowed_to.size());
    for (; next < end; ++next) {
      if (next < after->entries.size() && audit.edit != Edit::kPromote &&
          after->entries[next].status != audit.entry.status)
        return absl::StrCat("the entry at line ", audit.entry.line, " would no longer be ",
                            to_string(audit.entry.status));
    }
  }
  return next == after->entries.size() && after->problems.size() <= before.problems.size() ? ""
                                                                                           : "its entries would differ";
}

}  // namespace

absl::StatusOr<Rewrite> rewrite_manifest(const Manifest& manifest, const std::vector<EntryAudit>& entries) {
  Editor editor(manifest);
  for (const EntryAudit& audit : entries) editor.apply(audit);
  for (const ItemList& list : manifest.lists) editor.tidy(list);
  std::vector<LineChange> lines = editor.changes();
  if (lines.empty()) return Rewrite{std::string(manifest.has_byte_order_mark ? kByteOrderMark : "")};
  tidy_comments(manifest, entries, lines);
  if (manifest.has_byte_order_mark) restore_byte_order_mark(lines);

  Rewrite rewrite{.diff = unified_diff(manifest.file, lines)};
  for (const LineChange& line : lines) rewrite.content += line.after;
  if (const std::string fault = rewrite.diff.empty() ? "" : fault_of(manifest, entries, rewrite.content);
      !fault.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(manifest.file, ": cannot be rewritten safely: ", fault));
  }
  return rewrite;
}

}  // namespace assay
