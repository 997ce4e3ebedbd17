#pragma once

#include <string>
#include <vector>

#include "conformance/reports/page.h"
#include "reference_ops/base/error.h"

namespace assay {

// A titled table for a CI job's page, which has room for only so many rows. Cells are plain text.
class MarkdownTable {
 public:
  MarkdownTable(std::string title, const std::vector<std::string>& headings, int most_rows = 40)
      : title_(std::move(title)), most_rows_(most_rows) {
    append(headings);
    for (size_t i = 0; i < headings.size(); ++i) body_ += "|---";
    body_ += "|\n";
  }

  void add(const std::vector<std::string>& cells) {
    if (++rows_ <= most_rows_) append(cells);
  }

  // Without its title.
  std::string body() const {
    return text(body_, rows_ > most_rows_ ? text("\n", rows_ - most_rows_, " more are in index.html.\n") : "");
  }

  // Empty if it has no rows.
  std::string render() const { return rows_ == 0 ? "" : text("\n## ", title_, " (", rows_, ")\n\n", body()); }

 private:
  void append(const std::vector<std::string>& cells) {
    for (const std::string& cell : cells) body_ += text("| ", markdown_text(cell), " ");
    body_ += "|\n";
  }

  std::string title_;
  int most_rows_;
  std::string body_;
  int rows_ = 0;
};

}  // namespace assay
