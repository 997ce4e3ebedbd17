// Reads bytes as each message of the worker protocol, and whatever is read must survive being sent again.
#include "conformance/backends/protocol.h"
#include "fuzzing/target.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/memory.h"

namespace assay::fuzzing {
namespace {

// Gives a few bytes at a time, as a socket may.
class Trickle : public ByteSource {
 public:
  explicit Trickle(std::string_view bytes) : rest_(bytes) {}

 private:
  void receive(std::string& buffer) override {
    require(!rest_.empty(), "the bytes stopped");
    const size_t count = std::min<size_t>(rest_.size(), 1 + buffer.size() % 61);
    buffer.append(rest_.substr(0, count));
    rest_.remove_prefix(count);
  }

  std::string_view rest_;
};

template <class Message>
void try_as(Message (*read)(ByteSource&), std::string_view bytes) {
  const auto relayed = [&](std::string_view received) {
    Trickle source(received);
    return guarded([&] { return encode(read(source)); });
  };
  const absl::StatusOr<std::string> once = relayed(bytes);
  if (!once.ok()) return expect_clear(once.status());
  const absl::StatusOr<std::string> twice = relayed(*once);
  expect(once == twice || absl::IsResourceExhausted(twice.status()),
         "the message changed: " + twice.status().ToString());
}

}  // namespace

void try_input(std::string_view bytes) {
  // A value may be sent as a path, and the fuzzer is to open no file but its own.
  const std::string_view header = bytes.substr(0, bytes.find('\n'));
  if (header.find('/') != std::string_view::npos || header.find("\\u") != std::string_view::npos) return;
  [[maybe_unused]] static const bool kMoved =
      (std::filesystem::current_path(file_holding("value.pb", "\x10\x07\x3A\x01\x05").parent_path()), true);
  set_memory_limit(4 << 20);
  try_as(read_greeting, bytes);
  try_as(read_request, bytes);
  try_as(read_reply, bytes);
}

}  // namespace assay::fuzzing
