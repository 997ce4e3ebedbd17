#include "conformance/reports/support_matrix.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "conformance/reports/failure_groups.h"
#include "conformance/reports/page.h"
#include "reference_ops/base/element_type.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

using SupportCells = std::map<std::string, SupportMatrix::Cell>;

// A case of several operators does not say which of them failed. It counts only for an operator that cannot stand
// alone, such as one with a subgraph, and only if it has just one of those.
std::map<std::string, std::vector<const CaseResult*>> cases_by_operator(const Results& results) {
  std::set<std::string> stand_alone;
  for (const CaseResult& result : results.cases) {
    if (result.facts.ops.size() == 1) stand_alone.insert(result.facts.ops.front());
  }
  std::map<std::string, std::vector<const CaseResult*>> cases;
  for (const CaseResult& result : results.cases) {
    if (!is_judged(result.outcome) || result.outcome == Outcome::kInvalid) continue;
    std::vector<std::string> ops = result.facts.ops;
    if (ops.size() > 1) std::erase_if(ops, [&](const std::string& op) { return stand_alone.contains(op); });
    if (ops.size() == 1) cases[ops.front()].push_back(&result);
  }
  return cases;
}

std::map<int, SupportCells> cells_by_opset(const std::string& op, const std::vector<const CaseResult*>& cases) {
  std::set<std::string> passing_types;
  for (const CaseResult* result : cases) {
    if (result->outcome == Outcome::kPass) passing_types.insert(result->facts.types.begin(), result->facts.types.end());
  }
  const auto ever_passes = [&](const std::string& type) { return passing_types.contains(type); };
  // A case records only the default domain's opset.
  const bool has_opset = op.find('.') == std::string::npos;
  std::map<int, SupportCells> cells;
  for (const CaseResult* result : cases) {
    std::vector<std::string> types = result->facts.types;
    // A lack of bfloat16 data says nothing of the int64 indices beside it.
    if (!std::ranges::all_of(types, ever_passes)) std::erase_if(types, ever_passes);
    for (const std::string& type : types) {
      SupportMatrix::Cell& cell = cells[has_opset ? result->facts.opset : 0][type];
      ++cell.total;
      cell.passed += result->outcome == Outcome::kPass;
      cell.has_bug |= is_failure(result->outcome) && kind_of_failure(*result) <= FailureKind::kCrashOrHang;
    }
  }
  return cells;
}

bool agree(const SupportCells& a, const SupportCells& b) {
  const auto state = [](const SupportCells::value_type& typed) {
    const SupportMatrix::Cell& cell = typed.second;
    return std::tuple(std::string_view(typed.first), cell.passed == 0, cell.passed == cell.total, cell.has_bug);
  };
  return std::ranges::equal(a, b, {}, state, state);
}

// The common floating types, the integers, the rest, and then the narrow ones.
std::tuple<bool, int, int> column_order(const std::string& name) {
  const ElementType type = parse_element_type(name).value_or(ElementType::kUndefined);
  const int family = is_floating(type) ? 0 : is_signed(type) ? 1 : is_integer(type) ? 2 : 3;
  return {family < 3 && info(type).bits < (family == 0 ? 16 : 8), family, -info(type).bits};
}

std::string cell_markdown(const SupportMatrix::Cell& cell) {
  const std::string words = cell.passed == cell.total ? "yes"
                            : cell.passed == 0        ? "no"
                                                      : text(cell.passed, "/", cell.total);
  return cell.has_bug ? text("**", words, "**") : words;
}

}  // namespace

SupportMatrix support_matrix(const Results& results) {
  SupportMatrix matrix;
  // Failures alone, as a hunt stores them, do not show what is supported.
  if (std::ranges::none_of(results.cases, [](const CaseResult& result) {
        return result.outcome == Outcome::kPass && !result.facts.ops.empty();
      }))
    return matrix;
  std::set<std::string> types;
  for (const auto& [op, cases] : cases_by_operator(results)) {
    for (const auto& [opset, cells] : cells_by_opset(op, cases)) {
      if (matrix.rows.empty() || matrix.rows.back().op != op || !agree(matrix.rows.back().cells, cells))
        matrix.rows.push_back({op});
      SupportMatrix::Row& row = matrix.rows.back();
      if (opset > 0) row.opsets.push_back(opset);
      for (const auto& [type, cell] : cells) {
        SupportMatrix::Cell& sum = row.cells[type];
        sum = {sum.passed + cell.passed, sum.total + cell.total, cell.has_bug};
        types.insert(type);
      }
    }
  }
  matrix.types.assign(types.begin(), types.end());
  std::ranges::stable_sort(matrix.types, {}, column_order);
  return matrix;
}

std::string support_markdown(const Results& results, const SupportMatrix& matrix) {
  std::string page = text("# Operator support: ", markdown_text(results.title()), "\n\nMeasured by onnx-assay. ");
  if (!results.is_complete()) page += "**The run did not finish, so cases are missing.** ";
  if (matrix.rows.empty()) return page + "There is no table, because no case of a single known operator passed.\n";
  page +=
      "A cell says whether the cases of an operator that have an input or output of that type pass: all (yes), some "
      "(passed/total) or none (no). It is bold if one gave a wrong answer, crashed or hung, and empty if there is no "
      "such case.\n\n| Operator | Opsets |";
  for (const std::string& type : matrix.types) page += text(" ", markdown_text(type), " |");
  page += "\n|---|---|";
  for (size_t i = 0; i < matrix.types.size(); ++i) page += ":-:|";
  for (const SupportMatrix::Row& row : matrix.rows) {
    page += text("\n| ", markdown_text(row.op), " | ", absl::StrJoin(row.opsets, ", "), " |");
    for (const std::string& type : matrix.types) {
      const auto cell = row.cells.find(type);
      page += cell == row.cells.end() ? " |" : text(" ", cell_markdown(cell->second), " |");
    }
  }
  return page + "\n";
}

}  // namespace assay
