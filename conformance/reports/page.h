#pragma once

#include <string>
#include <string_view>

namespace assay {

enum class PageKind { kRun, kHistory, kTriage, kDiff };

// One HTML file that needs nothing else. `data` is the JSON that the page's script shows.
std::string render_page(PageKind kind, std::string_view title, std::string_view verdict, bool is_good,
                        std::string_view data);

// Users' text as Markdown that shows just that text, on one line, in a table cell too.
std::string markdown_text(std::string_view raw, size_t longest = 200);

}  // namespace assay
