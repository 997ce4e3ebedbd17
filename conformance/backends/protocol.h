#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "interpreter/model.h"
#include "manifests/entries/outcome.h"

// The worker protocol, which docs/workers.md describes. A message is one line of JSON, followed by the bytes of each
// attachment whose size that line gives.
namespace assay {

inline constexpr int kProtocolVersion = 1;

struct Greeting {
  std::string name;
  std::string version;
  std::vector<std::string> warnings;
};

struct Request {
  // One of the two.
  std::filesystem::path model_path;
  std::string model_bytes;
  std::vector<std::pair<std::string, Value>> inputs;  // in the model's order
  std::vector<ValueInfo> outputs;                     // only names and kinds travel
  // Its place among consecutive requests that are to run on one prepared model.
  int64_t run = 0;
  int64_t runs = 1;
};

struct Reply {
  Outcome outcome = Outcome::kPass;  // kPass: it gave outputs
  std::string message;
  std::vector<Value> outputs;
  std::vector<std::string> notes;
  std::string log;  // what the backend printed last; the parent fills it in
  // False for an error that says nothing about the model: no memory, a missing library, a malformed reply.
  bool blames_model = true;
};

// Gives bytes as they arrive, and throws if they stop.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  std::string read_line();
  std::string read_bytes(size_t count);
  bool has_unread_bytes() const { return start_ < buffer_.size(); }

 protected:
  // Appends at least one byte.
  virtual void receive(std::string& buffer) = 0;

 private:
  std::string buffer_;
  size_t start_ = 0;
};

std::string encode(const Greeting& greeting);
std::string encode(const Request& request);
std::string encode(const Reply& reply);

Greeting read_greeting(ByteSource& source);
Request read_request(ByteSource& source);
Reply read_reply(ByteSource& source);

}  // namespace assay
