#include "cli/command.h"

#include <CLI/CLI.hpp>

#include "cli/reply.h"
#include "cli/terminal.h"
#include "conformance/installation.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

CLI::App& add_subcommand(CLI::App& program, const Command& command) {
  const size_t space = command.name.find(' ');
  if (space == std::string::npos) return *program.add_subcommand(command.name, command.summary);
  const std::string family = command.name.substr(0, space);
  CLI::App* parent = program.get_subcommand_no_throw(family);
  if (parent == nullptr)
    parent = program.add_subcommand(family, text("Commands for ", family, "s."))->require_subcommand(1);
  parent->footer(text(parent->get_footer().empty() ? "Examples:" : parent->get_footer(), "\n  ", command.example));
  return *parent->add_subcommand(command.name.substr(space + 1), command.summary);
}

std::vector<std::function<void()>> usage_error_reactions;

// Set while a command runs.
const CLI::App* parsed_program = nullptr;

void add_words(const CLI::App& app, const std::string& path,
               std::vector<std::pair<std::string, std::vector<std::string>>>& all) {
  std::vector<std::string> words;
  for (const CLI::App* below : app.get_subcommands({})) {
    words.push_back(below->get_name());
    add_words(*below, text(path, path.empty() ? "" : " ", below->get_name()), all);
  }
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  all.emplace_back(path, words);
}

}  // namespace

std::vector<std::pair<std::string, std::vector<std::string>>> completion_words() {
  std::vector<std::pair<std::string, std::vector<std::string>>> all;
  add_words(*parsed_program, "", all);
  return all;
}

template <class T>
Flags& Flags::option(const std::string& name, T& value, const std::string& placeholder, const std::string& help) {
  CLI::Option* option = app_->add_option(name, value, help)->option_text(placeholder);
  // One value an occurrence, so that a flag does not swallow the positional arguments after it.
  if (kIsList<T> && name.starts_with('-')) option->allow_extra_args(false);
  if (!kIsList<T> && name.starts_with('-')) option->take_last();
  return *this;
}

#define ASSAY_OPTION_TYPE(T) \
  template Flags& Flags::option(const std::string&, std::type_identity_t<T>&, const std::string&, const std::string&)
ASSAY_OPTION_TYPE(std::string);
ASSAY_OPTION_TYPE(std::filesystem::path);
ASSAY_OPTION_TYPE(int);
ASSAY_OPTION_TYPE(uint64_t);
ASSAY_OPTION_TYPE(double);
ASSAY_OPTION_TYPE(std::optional<uint64_t>);
ASSAY_OPTION_TYPE(std::vector<std::string>);
ASSAY_OPTION_TYPE(std::vector<std::filesystem::path>);

Flags& Flags::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
  return *this;
}

Flags& Flags::each(const std::string& name, const std::string& placeholder, const std::string& help,
                   const std::function<void(const std::string&)>& take) {
  const auto take_all = [name, take](const CLI::results_t& values) {
    for (const std::string& value : values) at_place(text(name, " ", value), [&] { take(value); });
    return true;
  };
  app_->add_option(name, CLI::callback_t(take_all), help)->option_text(placeholder)->take_all();
  return *this;
}

Flags& Flags::required() {
  app_->get_options().back()->required();
  return *this;
}

Flags& Flags::one_of(const std::vector<std::string>& choices) {
  app_->get_options().back()->transform(CLI::IsMember(choices, CLI::ignore_case));
  return *this;
}

Flags& Flags::at_least(double least) {
  app_->get_options().back()->check([least](const std::string& given) {
    double value = 0;
    return CLI::detail::lexical_cast(given, value) && value >= least
               ? ""
               : text("'", given, "' is not a number of at least ", least);
  });
  return *this;
}

Flags& Flags::on_usage_error(std::function<void(const std::optional<std::string>&)> react) {
  usage_error_reactions.emplace_back([app = app_, option = app_->get_options().back(), react = std::move(react)] {
    if (app->parsed()) react(option->empty() ? std::nullopt : std::optional(option->results().back()));
  });
  return *this;
}

Command::Command(std::string name, std::string summary, std::string example, Action (*define)(Flags&))
    : name(std::move(name)), summary(std::move(summary)), example(std::move(example)), define(define) {
  all().push_back(this);
}

std::vector<const Command*>& Command::all() {
  static std::vector<const Command*> commands;
  return commands;
}

ExitStatus run_command_line(int count, char** arguments) {
  CLI::App program("A double-precision reference interpreter and conformance harness for ONNX.", "assay");
  program.set_version_flag("--version", text("assay ", assay_version()));
  std::string reply_file;
  program.add_option("--reply", reply_file)->group("");
  program.require_subcommand(0, 1);
  program.get_formatter()->enable_footer_formatting(false);
  std::ranges::sort(Command::all(), {}, &Command::name);
  std::vector<std::pair<CLI::App*, Command::Action>> actions;
  for (const Command* command : Command::all()) {
    Flags flags(*actions.emplace_back(&add_subcommand(program, *command), nullptr)
                     .first->footer("Example:\n  " + command->example));
    actions.back().second = command->define(flags);
  }
  program.footer(
      "Example:\n  assay test --backend onnxruntime --manifest skips.yaml\n\nExit status: 0 on success, 1 if a "
      "regression or another problem was found, 2 if the command itself failed.");
  parsed_program = &program;
  bool is_parsed = false;
  try {
    program.parse(count, arguments);
    is_parsed = true;
    if (!reply_file.empty()) open_reply(reply_file);
    for (const auto& [subcommand, action] : actions) {
      if (subcommand->parsed()) return action();
    }
    std::fputs(program.help().c_str(), stderr);
  } catch (const CLI::Success& request) {
    program.exit(request);
    return kAllWell;
  } catch (const CLI::ParseError& error) {
    print_error(text(error.what(), " (see --help)"));
  } catch (...) {
    report_failure(current_exception_status());
  }
  // The usage error is the one to tell of.
  for (const auto& react : usage_error_reactions) {
    if (!is_parsed) guarded(react).IgnoreError();
  }
  return kFailure;
}

}  // namespace assay::cli
