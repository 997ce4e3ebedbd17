#include "conformance/reports/page.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "support/wording.h"

namespace assay {
namespace {

constexpr std::string_view kTemplate =
#include "reports/pages/page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "reports/pages/page.css.inc"
    ;
constexpr std::string_view kSharedScript =
#include "reports/pages/page.js.inc"
    ;
// In the order of PageKind.
constexpr std::array<std::string_view, 4> kScripts = {
#include "reports/pages/run.js.inc"
    ,
#include "reports/pages/history.js.inc"
    ,
#include "reports/pages/triage.js.inc"
    ,
#include "reports/pages/diff.js.inc"
};

std::string html_text(std::string_view raw) {
  return absl::StrReplaceAll(raw, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

}  // namespace

std::string render_page(PageKind kind, std::string_view title, std::string_view verdict, bool is_good,
                        std::string_view data) {
  const std::string_view tone = !is_good ? "bad" : verdict.starts_with("UNJUDGED") ? "warn" : "good";
  // One pass, so that a placeholder in users' text is not filled in. With no "<", the data cannot end its element.
  return absl::StrReplaceAll(kTemplate,
                             {{"{{ title }}", html_text(title)},
                              {"{{ verdict }}", html_text(verdict)},
                              {"{{ tone }}", tone},
                              {"{{ style }}", kStyle},
                              {"{{ script }}", absl::StrCat(kSharedScript, kScripts[static_cast<size_t>(kind)])},
                              {"{{ data }}", absl::StrReplaceAll(data, {{"<", "\\u003c"}})}});
}

std::string markdown_text(std::string_view raw, size_t longest) {
  const std::string shown = shortened(raw, longest);
  std::string out;
  for (size_t i = 0; i < shown.size(); ++i) {
    const char c = shown[i];
    // Within a word, an underscore is no emphasis.
    const bool in_word = c == '_' && i > 0 && i + 1 < shown.size() &&
                         std::isalnum(static_cast<unsigned char>(shown[i - 1])) != 0 &&
                         std::isalnum(static_cast<unsigned char>(shown[i + 1])) != 0;
    if (c == '<' || c == '>' || c == '&') {
      out += html_text(shown.substr(i, 1));
    } else {
      if (!in_word && std::string_view("\\`*_[]|~#$!@").find(c) != std::string_view::npos) out += '\\';
      out += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return out;
}

}  // namespace assay
