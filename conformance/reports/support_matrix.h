#pragma once

#include <map>
#include <string>
#include <vector>

#include "conformance/results/results.h"

namespace assay {

// Which operators a backend runs correctly, by element type and opset.
struct SupportMatrix {
  struct Cell {
    int64_t passed = 0;
    int64_t total = 0;
    bool has_bug = false;  // a wrong answer, a crash or a hang
  };
  // Neighbouring opsets share a row where they agree in every type.
  struct Row {
    std::string op;
    std::vector<int> opsets;  // none for an operator of another domain
    std::map<std::string, Cell> cells;
  };

  std::vector<std::string> types;
  std::vector<Row> rows;
};

SupportMatrix support_matrix(const Results& results);

// support.md
std::string support_markdown(const Results& results, const SupportMatrix& matrix);

}  // namespace assay
