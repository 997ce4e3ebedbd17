#include "reference_ops/linear_algebra/einsum_equation.h"

#include <algorithm>
#include <set>

namespace assay {
namespace {

constexpr std::string_view kEllipsis = "...";

int64_t letter_count(std::string_view term) {
  return std::ranges::count_if(term, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); });
}

// The labels of a term whose ellipsis, if it has one, stands for `hidden` axes.
Ints labels_of(std::string_view term, int64_t hidden) {
  const size_t dots = term.find(kEllipsis);
  const bool has_ellipsis = dots != std::string_view::npos;
  require(letter_count(term) + (has_ellipsis ? kEllipsis.size() : 0) == term.size(), "term '", term,
          "' of the equation is not made of letters and at most one ellipsis");
  Ints labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term[i] != '.') labels.push_back(term[i]);
    for (int64_t label = -hidden; i == dots && label < 0; ++label) labels.push_back(label);
  }
  return labels;
}

std::string name_of(int64_t label) {
  return label < 0 ? text("axis ", label, " of the ellipsis") : text("label '", std::string(1, char(label)), "'");
}

void bind_sizes(const Node& node, const Ints& labels, const Shape& shape, std::map<int64_t, int64_t>& sizes) {
  std::map<int64_t, int64_t> own;
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    const int64_t label = labels[axis];
    const int64_t dim = shape[axis];
    if (own.try_emplace(label, dim).first->second != dim) {
      invalid("the diagonal of ", name_of(label), " is not square in shape ", shape);
    }
    int64_t& size = sizes.try_emplace(label, dim).first->second;
    if (size == dim) continue;
    require(size == 1 || dim == 1, name_of(label), " has sizes ", size, " and ", dim);
    if (label > 0) node.deviation(text(name_of(label), " is broadcast from size 1"));
    if (size == 1) size = dim;
  }
}

// The ellipsis, then the letters that occur once, capitals first.
Ints implicit_output(const std::vector<Ints>& inputs) {
  std::map<int64_t, int64_t> occurrences;
  for (const Ints& labels : inputs) {
    for (const int64_t label : labels) ++occurrences[label];
  }
  Ints output;
  for (const auto& [label, count] : occurrences) {
    if (label < 0 || count == 1) output.push_back(label);
  }
  return output;
}

}  // namespace

EinsumEquation::EinsumEquation(const Node& node) {
  std::string equation = node.string("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string_view rest = std::string_view(equation).substr(0, arrow);
  const int64_t terms = std::ranges::count(rest, ',') + 1;
  require(terms == node.input_count(), "equation '", equation, "' has ", terms, " terms for ", node.input_count(),
          " operands");

  std::set<int64_t> ellipsis_ranks;
  for (int i = 0; i < terms; ++i) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), term.size() + 1));
    const Shape& shape = node.input(i).shape();
    const int64_t hidden = std::ssize(shape) - letter_count(term);
    inputs.push_back(labels_of(term, hidden));
    require(inputs.back().size() == shape.size(), "term '", term, "' does not fit shape ", shape);
    if (term.find(kEllipsis) != std::string_view::npos) ellipsis_ranks.insert(hidden);
    bind_sizes(node, inputs.back(), shape, sizes);
  }
  if (ellipsis_ranks.size() > 1) node.deviation("the ellipses differ in rank, and are aligned on the right");

  output = arrow == std::string::npos
               ? implicit_output(inputs)
               : labels_of(equation.substr(arrow + 2), ellipsis_ranks.empty() ? 0 : *ellipsis_ranks.rbegin());
  std::set<int64_t> seen;
  for (const int64_t label : output) {
    if (!sizes.contains(label)) invalid("the output's ", name_of(label), " does not appear in any input");
    if (!seen.insert(label).second) invalid("the output has ", name_of(label), " twice");
  }
}

Shape EinsumEquation::shape_of(const Ints& labels) const {
  Shape shape;
  for (const int64_t label : labels) shape.push_back(sizes.at(label));
  return shape;
}

}  // namespace assay
