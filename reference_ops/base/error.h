#pragma once

#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

// The one exception that kernels throw. The interpreter adds the node and turns it into a status.
class Error : public std::runtime_error {
 public:
  enum class Category {
    kInvalid,      // the model or its input has no sensible answer
    kUnsupported,  // it has one, which we cannot give
    kLimit,        // it needs more memory, depth or time than allowed
  };

  Error(Category category, const std::string& message) : std::runtime_error(message), category_(category) {}
  Category category() const { return category_; }

 private:
  Category category_;
};

void append_text(std::string& out, std::string_view part);
void append_text(std::string& out, double part);
void append_text(std::string& out, const std::vector<int64_t>& part);
template <std::integral T>
void append_text(std::string& out, T part) {
  out += std::to_string(part);
}

// Joins strings, numbers, shapes and element types into a message.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string out;
  (append_text(out, parts), ...);
  return out;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void invalid(const Parts&... parts) {
  throw Error(Error::Category::kInvalid, text(parts...));
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void unsupported(const Parts&... parts) {
  throw Error(Error::Category::kUnsupported, text(parts...));
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void over_limit(const Parts&... parts) {
  throw Error(Error::Category::kLimit, text(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    invalid(parts...);
  }
}

}  // namespace assay
