#include "conformance/backends/worker.h"

#include <fcntl.h>
#include <onnx/onnx_pb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "conformance/backends/launch.h"
#include "conformance/json.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/formats/type_proto.h"
#include "reference_ops/base/memory.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;

// A long log keeps its start, where a panic gives its cause before the backtrace, and its end.
constexpr size_t kLogLength = 4096;
constexpr size_t kLogHead = 1024;
constexpr std::string_view kLogGap = "\n[...]\n";
constexpr int kPollMilliseconds = 50;
constexpr double kStartSeconds = 120;
// A leaking worker is replaced once it holds this share of the memory; looked at every so many requests.
constexpr int64_t kLeakShare = 8;
constexpr int kLeakInterval = 8;

// Ends a request for a reason that is an outcome of its own.
struct Stop {
  Outcome outcome;
  std::string message;
  bool has_exited = false;
};

std::string last_line(const std::string& log) {
  return std::string(absl::StripPrefix(log.substr(log.rfind('\n') + 1), "assay: "));
}

// Two connected descriptors: ours, and the child's.
struct Ends {
  int ours = -1;
  int theirs = -1;

  explicit Ends(bool duplex) {
    int ends[2];
    require((duplex ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) : pipe2(ends, O_CLOEXEC)) == 0,
            "cannot connect to a worker: ", std::strerror(errno));
    ours = ends[0];
    theirs = ends[1];
    fcntl(ours, F_SETFL, O_NONBLOCK);
  }
  ~Ends() {
    close(ours);
    close_theirs();
  }
  void close_theirs() {
    if (theirs >= 0) close(std::exchange(theirs, -1));
  }
};

}  // namespace

class Worker::Connection : public ByteSource {
 public:
  explicit Connection(const BackendOptions& options)
      : options_(options),
        scratch_(runs_command(options) ? std::make_unique<ScratchFolder>() : nullptr),
        process_(worker_command(options, scratch_path()), output_.theirs, channel_.theirs, true, scratch_path()) {
    output_.close_theirs();
    channel_.close_theirs();
  }

  // The message goes out while we wait for the reply, so that a worker that does not read cannot block us.
  void begin(std::string message, double seconds) {
    drain_log();
    outgoing_ = std::move(message);
    sent_ = 0;
    seconds_ = seconds;
    started_ = Clock::now();
  }

  std::string take_log() {
    drain_log();
    return std::string(absl::StripAsciiWhitespace(std::exchange(log_, "")));
  }

  // One that holds a prepared model is not replaced for its size.
  bool is_fit(const Request& next) {
    const bool leaks =
        next.run == 0 && ++requests_ % kLeakInterval == 0 && process_.resident_bytes() > memory_limit() / kLeakShare;
    return !leaks && !process_.poll() && !has_unread_bytes();
  }

 private:
  std::filesystem::path scratch_path() const { return scratch_ ? scratch_->path() : ""; }

  void receive(std::string& buffer) override {
    while (true) {
      const bool sending = sent_ < outgoing_.size() && !hung_up_;
      if (sending)
        sent_ += std::max<ssize_t>(0, send(channel_.ours, &outgoing_[sent_], outgoing_.size() - sent_, MSG_NOSIGNAL));
      pollfd events[] = {
          {hung_up_ ? -1 : channel_.ours, static_cast<short>(sent_ < outgoing_.size() ? POLLIN | POLLOUT : POLLIN), 0},
          {log_closed_ ? -1 : output_.ours, POLLIN, 0}};
      ::poll(events, 2, hung_up_ ? 1 : kPollMilliseconds);
      if (events[1].revents != 0) drain_log();
      // Asked before reading, so that a reply sent just before it ended still counts. A process that the worker
      // forked may hold the channel open, so its closing is no sign to wait for.
      const std::optional<int> status = (events[0].revents & POLLIN) != 0 ? std::nullopt : process_.poll();
      char chunk[1 << 16];
      const ssize_t count = read(channel_.ours, chunk, sizeof(chunk));
      if (count > 0) return static_cast<void>(buffer.append(chunk, count));
      hung_up_ |= count == 0 || errno == ECONNRESET;
      if (status) throw Stop{Outcome::kCrash, text("the worker ", describe_exit(*status)), WIFEXITED(*status)};
      if (options_.is_interrupted()) throw Stop{Outcome::kNotRun, "interrupted"};
      if (seconds_ > 0 && Clock::now() - started_ > std::chrono::duration<double>(seconds_)) {
        throw Stop{Outcome::kTimeout, text("no reply within ", seconds_, " s")};
      }
    }
  }

  // Bounded, so that a flood cannot keep us from the clock.
  void drain_log() {
    char chunk[1 << 16];
    for (int reads = 0; reads < 16; ++reads) {
      const ssize_t count = read(output_.ours, chunk, sizeof(chunk));
      log_closed_ |= count == 0;
      if (count <= 0) return;
      log_.append(chunk, count);
      if (log_.size() > kLogLength) log_.replace(kLogHead, log_.size() - kLogLength + kLogGap.size(), kLogGap);
    }
  }

  const BackendOptions& options_;
  std::unique_ptr<ScratchFolder> scratch_;  // ours, so that it goes even if the worker has to be killed
  Ends output_{false};
  Ends channel_{true};
  Process process_;
  std::string outgoing_;
  size_t sent_ = 0;
  std::string log_;
  Clock::time_point started_;
  double seconds_ = 0;
  int requests_ = 0;
  bool hung_up_ = false;
  bool log_closed_ = false;
};

Worker::Worker(BackendOptions options) : options_(std::move(options)) { connect(); }
Worker::~Worker() = default;
void Worker::retire() { connection_.reset(); }

void Worker::connect() {
  retire();
  const std::string place = text("backend '", options_.backend, "' did not start");
  auto connection = at_place(place, [&] { return std::make_unique<Connection>(options_); });
  connection->begin("", kStartSeconds);
  try {
    greeting_ = read_greeting(*connection);
  } catch (const Stop& stop) {
    const std::string log = connection->take_log();
    invalid(place, ": ", stop.message, log.empty() ? "" : ": ", last_line(log));
  } catch (...) {
    rethrow_at(text(place, ": its first message is not a valid protocol greeting"));
  }
  connection->take_log();
  connection_ = std::move(connection);
}

Reply Worker::run(const Request& request) {
  if (!connection_ || !connection_->is_fit(request)) connect();
  connection_->begin(encode(request), options_.timeout_seconds);
  Reply reply;
  bool usable = false;
  try {
    reply = read_reply(*connection_);
    // A transform's worker would restart its tool on the next request's clock.
    usable = reply.outcome != Outcome::kCrash || !is_transform(options_);
  } catch (const Stop& stop) {
    // Our own worker gives up only where the fault is not the command's.
    if (stop.has_exited && runs_command(options_))
      invalid("backend '", options_.backend, "' cannot continue: ", last_line(connection_->take_log()));
    reply = {stop.outcome, stop.message};
  } catch (...) {
    reply = {Outcome::kError, text("the worker's reply is malformed: ", current_exception_status().message())};
    reply.blames_model = false;
  }
  reply.log = connection_->take_log();
  if (!usable) retire();
  return reply;
}

Request make_request(const onnx::ModelProto& model, const std::filesystem::path& path, const Feeds& feeds) {
  Request request;
  const std::string absolute = path.empty() ? path : std::filesystem::absolute(path);
  // JSON cannot carry a path that is not UTF-8.
  if (path.empty() || encoding_of(path) != Encoding::kBinary || parse_json(to_line(absolute)) != absolute) {
    request.model_bytes = model.SerializeAsString();
  } else {
    request.model_path = absolute;
  }
  for (const auto& input : model.graph().input()) {
    if (const auto fed = feeds.find(input.name()); fed != feeds.end()) request.inputs.emplace_back(*fed);
  }
  for (const auto& output : model.graph().output())
    request.outputs.push_back({output.name(), type_from_proto(output.type())});
  return request;
}

Reply PreparedModel::run(const Feeds& feeds) {
  Request request = make_request(model_, path_, feeds);
  request.run = next_++;
  request.runs = runs_;
  return worker_.run(request);
}

}  // namespace assay
