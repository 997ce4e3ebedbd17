#include <algorithm>
#include <unordered_map>

#include "reference_ops/base/time_limit.h"
#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/key_index.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

// The n-grams of the pool as a trie. Each token stands as its position in the pool.
class Pool {
 public:
  explicit Pool(const Node& node)
      : tokens_(required_list(node, {"pool_int64s", "pool_strings"})),
        shortest_(node.integer("min_gram_length")),
        longest_(node.integer("max_gram_length")),
        skips_(node.integer("max_skip_count")) {
    require(shortest_ >= 1 && shortest_ <= longest_, "n-grams cannot have from ", shortest_, " to ", longest_,
            " items");
    require(skips_ >= 0, "attribute 'max_skip_count' is negative");
    const Array<int64_t> items = tokens_.find(tokens_.keys());
    const Ints bounds = joined(node.integers("ngram_counts"), {items.size()});
    require(bounds[0] >= 0 && std::ranges::is_sorted(bounds),
            "attribute 'ngram_counts' must hold increasing positions within the pool");
    for (int64_t length = 1; length < std::ssize(bounds); ++length) {
      require((bounds[length] - bounds[length - 1]) % length == 0, "the pool ends inside one of its ", length,
              "-grams");
      for (int64_t start = bounds[length - 1]; start < bounds[length]; start += length) add(items.span(start, length));
    }
  }

  int64_t size() const { return size_; }
  Array<int64_t> tokens_of(const Tensor& x) const { return tokens_.find(x); }

  // How often each n-gram occurs in `row`, in the order of the pool; those that do not are left out.
  std::vector<std::pair<int64_t, int64_t>> count(std::span<const int64_t> row) const {
    std::unordered_map<int64_t, int64_t> counts;
    const int64_t size = std::ssize(row);
    TimeChecker time;
    for (int64_t start = 0; start < size; ++start) {
      const int64_t first = follow(kRoot, row[start]);
      if (first == kNone) continue;
      // A single item is the same n-gram at every skip, and counts once.
      if (shortest_ == 1 && ngrams_[first] != kNone) ++counts[ngrams_[first]];
      for (int64_t skip = 0; longest_ > 1 && skip <= skips_ && start + skip + 1 < size; ++skip) {
        time.after(1);
        int64_t state = first;
        for (int64_t length = 2, at = start + skip + 1; length <= longest_ && at < size; ++length, at += skip + 1) {
          state = follow(state, row[at]);
          if (state == kNone) break;
          if (length >= shortest_ && ngrams_[state] != kNone) ++counts[ngrams_[state]];
        }
      }
    }
    std::vector<std::pair<int64_t, int64_t>> sorted(counts.begin(), counts.end());
    std::ranges::sort(sorted);
    return sorted;
  }

 private:
  static constexpr int64_t kRoot = 0;
  static constexpr int64_t kNone = -1;

  int64_t edge(int64_t state, int64_t token) const { return state * tokens_.keys().size() + token; }

  int64_t follow(int64_t state, int64_t token) const {
    if (token == KeyIndex::kAbsent) return kNone;
    const auto found = edges_.find(edge(state, token));
    return found == edges_.end() ? kNone : found->second;
  }

  void add(std::span<const int64_t> ngram) {
    int64_t state = kRoot;
    for (const int64_t token : ngram) {
      state = edges_.emplace(edge(state, token), std::ssize(ngrams_)).first->second;
      if (state == std::ssize(ngrams_)) ngrams_.push_back(kNone);
    }
    require(ngrams_[state] == kNone, "n-grams ", ngrams_[state], " and ", size_, " of the pool are the same");
    ngrams_[state] = size_++;
  }

  KeyIndex tokens_;
  int64_t shortest_;
  int64_t longest_;
  int64_t skips_;
  std::unordered_map<int64_t, int64_t> edges_;
  Ints ngrams_{kNone};  // that end at each state
  int64_t size_ = 0;
};

enum class Mode { kTf, kIdf, kTfIdf };

struct Vectorizer {
  explicit Vectorizer(const Node& node)
      : pool(node),
        mode(node.choice<Mode>("mode", {"TF", "IDF", "TFIDF"})),
        coordinates(node.integers("ngram_indexes")),
        weights(mode != Mode::kTf && node.has("weights") ? node.reals("weights") : std::vector<double>()) {
    require_length("ngram_indexes", std::ssize(coordinates), pool.size());
    if (weights.empty()) weights.assign(pool.size(), 1);
    require_length("weights", std::ssize(weights), pool.size());
    for (const int64_t coordinate : coordinates) {
      require(coordinate >= 0, "attribute 'ngram_indexes' has a negative index");
      width = std::max(width, checked_add(coordinate, 1));
    }
    shares_coordinates = KeyIndex(make_vector(coordinates)).has_repeats();
  }

  Pool pool;
  Mode mode;
  Ints coordinates;
  std::vector<double> weights;
  int64_t width = 0;
  bool shares_coordinates;
};

void tf_idf_vectorizer(Node& node) {
  const Vectorizer& vectorizer = node.prepared([&] { return Vectorizer(node); });
  const Tensor& x = node.input(0);
  require(x.rank() == 1 || x.rank() == 2, "the input must be of shape [C] or [N, C], not ", x.shape());
  if (vectorizer.shares_coordinates && vectorizer.mode != Mode::kTf)
    node.unspecified("n-grams that share a coordinate are weighted one by one, and then added");
  const auto vectorize = [&](int64_t, std::span<const int64_t> row, std::span<double> out) {
    std::ranges::fill(out, 0);
    for (const auto& [ngram, count] : vectorizer.pool.count(row)) {
      out[vectorizer.coordinates[ngram]] +=
          static_cast<double>(vectorizer.mode == Mode::kIdf ? 1 : count) * vectorizer.weights[ngram];
    }
  };
  Shape shape = x.shape();
  shape.back() = vectorizer.width;
  node.output(map_lanes<double, int64_t>(node.allocate(ElementType::kFloat32, shape), vectorizer.pool.tokens_of(x),
                                         Lanes(x.shape(), x.rank() - 1), vectorize));
}

const Family kTfIdf("n-grams", [](Registry& registry) { registry.add("TfIdfVectorizer", 9, tf_idf_vectorizer); });

}  // namespace
}  // namespace assay
