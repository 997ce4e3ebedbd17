#pragma once

#include <string>
#include <vector>

#include "conformance/reports/page.h"
#include "reference_ops/base/error.h"

namespace assay {

// A titled table for a CI job's page, which has room for only so many rows. Cells are plain text.
class MarkdownTable {
 public:
  MarkdownTable(std::string title, const std::vector<std::string>& headings) : title_(std::move(title)) {
    append(headings);
    for (size_t i = 0; i < headings.size(); ++i) body_ += "|---";
    body_ += "|\n";
  }

  void add(const std::vector<std::string>& cells) {
    if (++rows_ <= kMostRows) append(cells);
  }

  // Empty if it has no rows.
  std::string render() const {
    if (rows_ == 0) return "";
    return text("\n## ", title_, " (", rows_, ")\n\n", body_,
                rows_ > kMostRows ? text("\n", rows_ - kMostRows, " more are in index.html.\n") : "");
  }

 private:
  static constexpr int kMostRows = 40;

  void append(const std::vector<std::string>& cells) {
    for (const std::string& cell : cells) body_ += text("| ", markdown_text(cell), " ");
    body_ += "|\n";
  }

  std::string title_;
  std::string body_;
  int rows_ = 0;
};

}  // namespace assay
