#include "cli/terminal.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <utility>

#include "conformance/reports/terminal_report.h"

namespace assay::cli {
namespace {

// On the steady clock; 0 until it happens.
std::atomic<int64_t> interrupted_at_milliseconds = 0;

// A handler, unlike SIG_IGN, is not handed on to the backends that we start.
void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

// `timeout` and other wrappers pass one signal on twice, which must not count as insisting.
void on_interrupt(int signal) {
  const int64_t now = 1 + std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  int64_t first = 0;
  if (interrupted_at_milliseconds.compare_exchange_strong(first, now) || now - first <= 1000) return;
  handle(signal, SIG_DFL);
  raise(signal);
}

void print_to(std::FILE* stream, std::string line) {
  for (char& c : line) c = static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  std::fprintf(stream, "%s\n", line.c_str());
  std::fflush(stream);
}

}  // namespace

void print_line(std::string_view line) { print_to(stdout, std::string(line)); }
void print_error(std::string_view message) { print_to(stderr, text("assay: ", message)); }
void print_warning(std::string_view message) { print_to(stderr, text("assay: warning: ", message)); }
void print_text(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void catch_interrupts() {
  handle(SIGINT, on_interrupt);
  handle(SIGTERM, on_interrupt);
  handle(SIGPIPE, [](int) {});
  // Not under nohup.
  struct sigaction hangup{};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) handle(SIGHUP, on_interrupt);
}

bool was_interrupted() { return interrupted_at_milliseconds != 0; }

void survive_file_size_limit() {
  handle(SIGXFSZ, [](int) {});
}

Progress::Progress() : on_terminal_(isatty(STDOUT_FILENO) != 0), last_(std::chrono::steady_clock::now()) {}

void Progress::advance(int64_t done, int64_t planned, std::string_view note) {
  if (!on_terminal_) return show(text(done, " of ", planned, " done", note));
  constexpr int64_t kWidth = 40;
  const int64_t filled = kWidth * done / planned;
  show(text("[", std::string(filled, '#'), std::string(kWidth - filled, ' '), "] ", done, "/", planned, note));
}

void Progress::show(std::string_view line) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_ < std::chrono::milliseconds(on_terminal_ ? 50 : 10000)) return;
  last_ = now;
  if (!on_terminal_) return print_line(line);
  print_text(text("\r", line));
  std::fflush(stdout);
  drawn_ = true;
}

void Progress::clear() {
  if (std::exchange(drawn_, false)) print_text("\r\033[K");
}

ExitStatus print_verdict(const Results& results, const std::filesystem::path& out) {
  for (const std::string& line : terminal_report(results, out)) print_line(line);
  print_line(results.headline());
  print_line(text("Results are in ", out.native(), " (index.html, summary.md, support.md, junit.xml, results.json)"));
  return results.findings().empty() ? kAllWell : kFinding;
}

}  // namespace assay::cli
