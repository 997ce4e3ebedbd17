#include "manifests/writers/comments.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"
#include "re2/re2.h"

namespace assay {
namespace {

size_t indent_of(std::string_view line) { return line.find_first_not_of(" \t"); }

class CommentTidier {
 public:
  CommentTidier(const Manifest& manifest, const std::vector<EntryAudit>& entries, std::vector<LineChange>& changes)
      : changes_(changes),
        lines_(split_lines(manifest.text, manifest.dialect->comment_marker)),
        entries_at_(lines_.size()) {
    for (const EntryAudit& audit : entries) {
      if (audit.entry.line >= 1 && audit.entry.line <= lines_.size())
        entries_at_[audit.entry.line - 1].push_back(&audit);
    }
  }

  void tidy() {
    pass_reasons_down();
    for (size_t i = file_header_length(lines_); i < lines_.size();) {
      const size_t first = i;
      while (is_comment(i)) ++i;
      if (i > first) drop_if_orphaned(first, i);
      i = std::max(i, first + 1);
    }
    keep_headings_apart();
  }

 private:
  bool is_blank(size_t i) const { return i >= lines_.size() || lines_[i].text.empty(); }
  bool is_comment(size_t i) const { return !is_blank(i) && lines_[i].code.empty() && entries_at_[i].empty(); }
  bool is_removed(size_t i) const { return i < lines_.size() && changes_[i].after.empty(); }

  // Removed, or uncommented because its test passes.
  bool is_gone(size_t i) const {
    const auto is_promoted = [](const EntryAudit* audit) { return audit->edit == Edit::kPromote; };
    return is_removed(i) || (trim(changes_[i].after) == "pass" && lines_[i].text != "pass") ||
           (lines_[i].code.empty() && std::ranges::any_of(entries_at_[i], is_promoted));
  }

  // "== Opset 18 ==" or a row of marks, which may head several blocks.
  bool is_title(size_t i) const {
    static const LazyRE2 kDecorated = {R"(^[#/\s]*(==|---|\*\*\*|####|////))", RE2::Latin1};
    return RE2::PartialMatch(lines_[i].text, *kDecorated);
  }

  void pass_reasons_down() {
    std::string_view lost;
    for (size_t i = 0; i < lines_.size(); ++i) {
      if (entries_at_[i].empty()) continue;
      const std::string_view ditto = ditto_in(lines_[i].comment);
      if (ditto.empty()) lost = is_removed(i) ? lines_[i].comment : "";
      if (ditto.empty() || is_removed(i)) continue;
      std::string& line = changes_[i].after;
      if (const size_t place = line.find(ditto); !lost.empty() && place != std::string::npos)
        line.replace(place, ditto.size(), lost);
      lost = {};
    }
  }

  // Whether a line that stays belongs to the block whose first line is `first`.
  bool continues_block(size_t first, size_t i) const {
    // An entry with keys of its own has its own reason too.
    static const LazyRE2 kKey = {R"(^[-{\s]*\w+:(\s|$))", RE2::Latin1};
    if (entries_at_[i].empty() || RE2::PartialMatch(lines_[i].code, *kKey)) return false;
    const bool is_other_kind = !entries_at_[first].empty() && entries_at_[first][0]->entry.excuses_failure() !=
                                                                  entries_at_[i][0]->entry.excuses_failure();
    return !is_other_kind && indent_of(changes_[i].before) >= indent_of(changes_[first].before);
  }

  // In pasted text, a heading reaches across blank lines.
  bool still_gives_a_reason(size_t heading, size_t from) const {
    std::string_view words = lines_[heading].comment;
    words = trim(words.substr(std::min(words.find_first_not_of('#'), words.size())));
    for (size_t i = from; i < lines_.size() && !is_comment(i); ++i) {
      if (!entries_at_[i].empty() && !is_gone(i))
        return lines_[i].comment.empty() && !entries_at_[i][0]->entry.section.empty() &&
               absl::StrContains(entries_at_[i][0]->entry.section, words);
    }
    return false;
  }

  // Whether anything stays between `from` and the next title.
  bool section_lives(size_t from) const {
    for (size_t i = from; i < lines_.size() && !(is_comment(i) && is_title(i)); ++i) {
      if (!is_blank(i) && !is_comment(i) && !is_gone(i)) return !entries_at_[i].empty() || lines_[i].code.size() > 2;
    }
    return false;
  }

  // The comment is the lines [first, end).
  void drop_if_orphaned(size_t first, size_t end) {
    size_t next = end;
    while (!is_blank(next) && !is_comment(next) && is_gone(next)) ++next;
    if (next == end || still_gives_a_reason(end - 1, next)) return;
    if (!is_blank(next) &&
        (is_comment(next) ? !is_heading(lines_[next]) && !is_title(next) : continues_block(end, next)))
      return;
    // Entries that are commented out stay, and the heading above them with them.
    const bool keeps_titles = section_lives(next);
    size_t start = end;
    while (start > first &&
           (is_title(start - 1) ? !keeps_titles : is_heading(lines_[start - 1]) || lines_[start - 1].comment.empty()))
      --start;
    for (size_t i = start; i < end; ++i) changes_[i].after.clear();
    if (start < end && is_removed(end)) close_gap(start, next);
  }

  // The lines [start, next) have gone. One blank line is enough between what is left, and the file's ends need none.
  void close_gap(size_t start, size_t next) {
    while (start > 0 && is_removed(start - 1)) --start;
    if (start > 0 && !is_blank(start - 1)) return;
    if (next < lines_.size() && is_blank(next)) changes_[next].after.clear();
    if (next == lines_.size() && start > 0) changes_[start - 1].after.clear();
  }

  // A heading that stays without its entries would run into the next one, and give that block its reason and status.
  void keep_headings_apart() {
    bool follows_heading = false;
    LineChange* removed = nullptr;
    for (size_t i = 0; i < lines_.size(); ++i) {
      if (is_removed(i) && follows_heading) removed = &changes_[i];
      const Line& line = lines_[i];
      if (is_removed(i) || (is_comment(i) && !is_heading(line))) continue;
      follows_heading = is_comment(i);
      if ((follows_heading || line.code.ends_with(':')) && removed != nullptr)
        removed->after = removed->before.substr(removed->before.find_first_of("\r\n"));
      removed = nullptr;
    }
  }

  std::vector<LineChange>& changes_;
  std::vector<Line> lines_;
  std::vector<std::vector<const EntryAudit*>> entries_at_;
};

}  // namespace

void tidy_comments(const Manifest& manifest, const std::vector<EntryAudit>& entries, std::vector<LineChange>& lines) {
  CommentTidier(manifest, entries, lines).tidy();
}

}  // namespace assay
