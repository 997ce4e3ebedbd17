#include "reference_ops/core/stated_case.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/movement/counts.h"
#include "reference_ops/movement/parts.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

void concat(Node& node) { node.output(concatenate(node.inputs(), node.integer_or("axis", 1))); }

// Empty where the node lists none.
Ints listed_lengths(const Node& node) {
  if (!node.has_input(1)) return node.integers_or("split", {});
  Ints lengths = node.version() == 1 ? whole_numbers(node.input(1)) : node.input_integers(1);
  require(node.integers_or("split", lengths) == lengths, "input 'split' contradicts attribute 'split'");
  if (lengths.empty()) node.deviation("input 'split' is empty, and is taken as omitted");
  return lengths;
}

Ints part_lengths(const Node& node, int64_t size) {
  const int64_t count = node.output_count();
  const bool counted = node.has("num_outputs");
  require(count > 0, "it has no output");
  require(node.integer_or("num_outputs", count) == count, "attribute 'num_outputs' is ",
          node.integer_or("num_outputs", count), ", but it has ", count, " outputs");
  Ints lengths = listed_lengths(node);
  if (node.version() >= 18 && counted != lengths.empty()) {
    node.deviation("exactly one of 'split' and 'num_outputs' must be given");
  }
  if (!lengths.empty()) {
    require(std::ssize(lengths) == count, "lengths ", lengths, " do not fit its ", count, " outputs");
    return lengths;
  }
  require(counted || size % count == 0, "a dimension of ", size, " does not split into ", count, " equal parts");
  lengths = chunk_lengths(size, std::max<int64_t>(ceil_divide(size, count), 1));
  if (size > 0 && (count - 1) * lengths[0] > size &&
      node.reading(
          2, "the input is too short for only the last part to be smaller; the first parts get the full size") == 1) {
    lengths.assign(count, size / count);
    for (int64_t i = 0; i < size % count; ++i) ++lengths[i];
  }
  lengths.resize(count);
  return lengths;
}

void split(Node& node) {
  const Tensor& x = node.input(0);
  const int64_t axis = node.integer_or("axis", 0);
  int output = 0;
  for (Tensor& part : split_axis(x, axis, part_lengths(node, x.dim(axis)))) node.output(output++, std::move(part));
}

void imply_sizes(StatedCase& stated) {
  if (stated.shape_to_imply() == nullptr || stated.gives("num_outputs")) return;
  const int64_t axis = stated.gives("axis") ? stated.given.at("axis").value_or(0) : 0;
  Ints sizes;
  for (const StatedCase::Output& output : stated.outputs) {
    if (!output.shape) return;
    sizes.push_back((*output.shape)[normalize_axis(axis, std::ssize(*output.shape))]);
  }
  stated.imply("split", sizes);
}

const Family kJoin("join and split", [](Registry& registry) {
  registry.add("Concat", 1, concat);
  registry.add("Split", 1, split);
  registry.declare({"Concat"}, {.copies = InputSet::from(0)});
  registry.declare({"Split"}, {.copies = {0}, .shapes = {1}, .imply_settings = imply_sizes});
});

}  // namespace
}  // namespace assay
