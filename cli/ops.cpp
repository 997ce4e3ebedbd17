#include "cli/terminal.h"
#include "interpreter/operator_table.h"

namespace assay::cli {
namespace {

Command::Action define(Flags&) {
  return [] {
    print_text(to_markdown(operator_table()));
    return kAllWell;
  };
}

const Command kOps("ops", "List the operators and versions that the interpreter runs.", "assay ops", define);

}  // namespace
}  // namespace assay::cli
