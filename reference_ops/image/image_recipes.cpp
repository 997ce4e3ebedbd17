#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

int64_t count_or_none(Draft& draft) { return draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 3); }

void grid_sample(Draft& draft) {
  const bool any_rank = draft.version() >= 20;
  const int64_t rank = !any_rank ? 2 : draft.is(Flavour::kLowRank) ? 1 : draft.pick({2, 2, 3});
  Shape input = {count_or_none(draft), draft.between(1, 3)};
  Shape grid = {input[0]};
  for (int64_t i = 0; i < rank; ++i) {
    input.push_back(draft.between(draft.is(Flavour::kPlain) ? 2 : 1, 6));
    grid.push_back(i < 2 ? draft.size() : 2);
  }
  grid.push_back(rank);
  draft.fill(0, input, -100, 100);
  // Eighths put samples on elements and halfway between them.
  const Array<double> places(stored_as(draft.ordinary(draft.type(1), grid, -1.75, 1.75), ElementType::kFloat64));
  if (draft.vary()) {
    for (double& place : places) place = std::round(8 * place) / 8;
  }
  draft.input(1, rounded(places));
  if (draft.type(0) == ElementType::kString) {
    draft.set("mode", "nearest");
  } else if (!draft.is(Flavour::kPlain)) {
    draft.set("mode", draft.pick({"nearest", any_rank ? "linear" : "bilinear", any_rank ? "cubic" : "bicubic"}));
  }
  if (!draft.is(Flavour::kPlain)) draft.set("padding_mode", draft.pick({"zeros", "border", "reflection"}));
  if (draft.vary()) draft.set("align_corners", 1);
}

void affine_grid(Draft& draft) {
  const int64_t rank = draft.is(Flavour::kLowRank) ? 2 : draft.pick({2, 3});
  Ints size = {count_or_none(draft), draft.size()};
  for (int64_t i = 0; i < rank; ++i) size.push_back(i < 2 ? draft.size() : 2);
  draft.fill(0, {size[0], rank, rank + 1}, -2, 2);
  draft.set("size", size);
  if (draft.vary()) draft.set("align_corners", 1);
}

void non_max_suppression(Draft& draft) {
  const Shape scores = {draft.between(1, 2), draft.between(1, 3), draft.is(Flavour::kEmpty) ? 0 : 4 * draft.size()};
  draft.input(0, draft.ordinary(draft.type(0), {scores[0], scores[2], 4}, 0, 4));
  draft.fill(1, scores, 0, 1);
  // Without it nothing is selected.
  if (!draft.is(Flavour::kLowRank)) draft.set("max_output_boxes_per_class", draft.between(1, scores[2] + 1));
  if (draft.vary()) draft.set("iou_threshold", draft.random().real(0, 0.6));
  if (draft.vary()) draft.set("score_threshold", draft.random().real(0, 0.6));
  if (draft.vary()) draft.set("center_point_box", 1);
}

std::string little_endian(std::initializer_list<int64_t> words) {
  std::string bytes;
  for (const int64_t word : words) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(word >> shift);
  }
  return bytes;
}

// The formats that need no encoder; the official suite has a file of each of the others.
void image_decoder(Draft& draft) {
  const int64_t height = draft.size();
  const int64_t width = draft.size();
  const char format = draft.pick({'6', '5', 'B'});
  const int64_t size = height * (format == 'B' ? ceil_divide(3 * width, 4) * 4 : format == '6' ? 3 * width : width);
  std::string file =
      format == 'B' ? "BM" + little_endian({54 + size, 0, 54, 40, width, height, 24 << 16 | 1, 0, size, 0, 0, 0, 0})
                    : text("P", std::string(1, format), "\n", width, " ", height, "\n255\n");
  for (int64_t i = 0; i < size; ++i) file += static_cast<char>(draft.between(0, 255));
  if (draft.is(Flavour::kEmpty)) file.clear();
  draft.input(0, make_tensor(ElementType::kUint8, {std::ssize(file)}, Ints(file.begin(), file.end())));
  if (!draft.is(Flavour::kPlain)) draft.set("pixel_format", draft.pick({"RGB", "BGR", "Grayscale"}));
}

const Recipes kImage([](Recipes& recipes) {
  recipes.add({"GridSample"}, grid_sample);
  recipes.add({"AffineGrid"}, affine_grid);
  recipes.add({"NonMaxSuppression"}, non_max_suppression);
  recipes.add({"ImageDecoder"}, image_decoder);
});

}  // namespace
}  // namespace assay
