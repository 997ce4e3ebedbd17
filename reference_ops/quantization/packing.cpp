#include <algorithm>
#include <bit>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/lanes/lanes.h"

// Pack and Unpack. A row is a stream of bits, least significant first, that holds one number for each group of codes.
namespace assay {
namespace {

using enum ElementType;

struct Grouping {
  uint64_t radix;
  int64_t size;    // codes in a group
  uint64_t limit;  // radix ^ size
  int width;       // of a group's number, in bits

  int64_t words_for(int64_t codes, int word_bits) const {
    return ceil_divide(checked_multiply(ceil_divide(codes, size), width), word_bits);
  }
};

Grouping read_grouping(const Node& node) {
  const bool by_bits = node.has("bits");
  require(node.has("radix") != by_bits && node.has("group_size") != by_bits,
          "it needs either attribute 'bits', or both 'radix' and 'group_size'");
  const int64_t bits = integer_between(node, "bits", 1, 8, 1);
  const int64_t radix = integer_between(node, "radix", 2, 256, int64_t{1} << bits);
  const int64_t size = positive_integer(node, "group_size", 1);
  uint64_t limit = 1;
  for (int64_t i = 0; i < size; ++i) {
    require(limit <= uint64_t{INT64_MAX} / radix, "a group of ", size, " codes of radix ", radix,
            " does not fit int64");
    limit *= radix;
  }
  return {static_cast<uint64_t>(radix), size, limit, static_cast<int>(std::bit_width(limit - 1))};
}

int bits_of_word(ElementType type) {
  require(type == kUint8 || type == kUint32, "packed words must be uint8 or uint32, not ", type);
  return info(type).bits;
}

// Calls `visit(word, shift, done, mask)` for each word that holds a part of group number `group`: the part stands at
// bit `shift` of the word, and at bit `done` of the number.
template <class F>
void for_each_part(int64_t group, int width, int word_bits, const F& visit) {
  for (int done = 0; done < width;) {
    const int64_t position = group * width + done;
    const int shift = static_cast<int>(position % word_bits);
    const int count = std::min(width - done, word_bits - shift);
    visit(position / word_bits, shift, done, (uint64_t{1} << count) - 1);
    done += count;
  }
}

using Row = std::span<uint64_t>;
using ConstRow = std::span<const uint64_t>;

Tensor map_rows(const Tensor& x, int64_t axis, ElementType type, int64_t length,
                FunctionRef<void(int64_t, ConstRow, Row)> formula) {
  Shape shape = x.shape();
  shape[axis] = length;
  const Tensor y(type, shape);
  return y.size() == 0 ? y : map_lanes<uint64_t, uint64_t>(y, x, Lanes(x.shape(), axis), formula);
}

void pack(Node& node) {
  const Tensor& x = node.input(0);
  require(is_integer(x.type()), "the codes must be integers, not ", x.type());
  const int64_t axis = normalize_axis(node.integer("axis"), x.rank());
  const Grouping grouping = read_grouping(node);
  const ElementType type = element_type_from_number(node.integer("output_type"));
  const int word_bits = bits_of_word(type);
  const auto pack_row = [&](int64_t, ConstRow codes, Row words) {
    std::ranges::fill(words, 0);
    for (int64_t group = 0; group * grouping.size < std::ssize(codes); ++group) {
      uint64_t number = 0;
      for (int64_t i = std::min((group + 1) * grouping.size, std::ssize(codes)); i-- > group * grouping.size;) {
        require(codes[i] < grouping.radix, "a code is not between 0 and ", grouping.radix - 1);
        number = number * grouping.radix + codes[i];
      }
      for_each_part(group, grouping.width, word_bits, [&](int64_t word, int shift, int done, uint64_t mask) {
        words[word] |= (number >> done & mask) << shift;
      });
    }
  };
  node.output(map_rows(x, axis, type, grouping.words_for(x.dim(axis), word_bits), pack_row));
}

void unpack(Node& node) {
  const Tensor& x = node.input(0);
  const int word_bits = bits_of_word(x.type());
  const int64_t axis = normalize_axis(node.integer("axis"), x.rank());
  const Grouping grouping = read_grouping(node);
  const int64_t count = node.input_integer(1);
  require(count >= 0, "input 'count' is ", count, ", which is negative");
  require(x.dim(axis) == grouping.words_for(count, word_bits), count, " codes take ",
          grouping.words_for(count, word_bits), " words, but axis ", axis, " has ", x.dim(axis));
  const auto unpack_row = [&](int64_t, ConstRow words, Row codes) {
    for (int64_t group = 0; group * grouping.size < count; ++group) {
      uint64_t number = 0;
      for_each_part(group, grouping.width, word_bits, [&](int64_t word, int shift, int done, uint64_t mask) {
        number |= (words[word] >> shift & mask) << done;
      });
      require(number < grouping.limit, "a packed group has the value ", number, ", but must be less than ",
              grouping.limit);
      for (int64_t i = group * grouping.size; i < std::min((group + 1) * grouping.size, count); ++i) {
        codes[i] = number % grouping.radix;
        number /= grouping.radix;
      }
    }
  };
  node.output(map_rows(x, axis, kUint8, count, unpack_row));
}

const Family kPacking("packed codes", [](Registry& registry) {
  registry.add("Pack", 29, pack);
  registry.add("Unpack", 29, unpack);
  registry.declare({"Unpack"}, {.shapes = {1}});
});

}  // namespace
}  // namespace assay
