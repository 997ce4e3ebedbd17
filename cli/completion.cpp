#include "absl/strings/str_join.h"
#include "cli/terminal.h"

namespace assay::cli {
namespace {

std::string bash_script() {
  std::string script = "_assay() {\n  local words\n  case \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in\n";
  // Longer commands come first, and the program itself last.
  for (const auto& [command, words] : completion_words()) {
    script += text("    ", command.empty() ? "" : text("'", command, " '"), "*) words='", absl::StrJoin(words, " "),
                   "' ;;\n");
  }
  return script + R"(  esac
  local current=${COMP_WORDS[COMP_CWORD]}
  # Where no subcommand is due and no flag is begun, the shell offers files.
  [[ $current == -* || $words != -* ]] || return 0
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _assay assay
)";
}

Command::Action define_completion(Flags& flags) {
  static std::string shell;
  flags.option("shell", shell, "SHELL", "bash or zsh.").one_of({"bash", "zsh"}).required();
  return [] {
    if (shell == "zsh") print_text("autoload -U +X bashcompinit && bashcompinit\n");
    print_text(bash_script());
    return kAllWell;
  };
}

const Command kCompletion("completion", "Print a script that completes commands and flags.",
                          "source <(assay completion bash)", define_completion);

}  // namespace
}  // namespace assay::cli
