#include "reference_ops/primitives/instruction_set.h"

#include <hwy/targets.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "reference_ops/base/error.h"

namespace assay {
namespace {

constexpr int kUnchosen = -1;
std::atomic<int> chosen = kUnchosen;

[[gnu::noinline]] InstructionSet choose() {
#ifdef __x86_64__
  // SLEEF's deterministic functions have no form without it.
  if (!__builtin_cpu_supports("fma")) unsupported("this processor has no fused multiply-add");
#endif
  const char* wanted = std::getenv("ASSAY_ISA");
  const std::vector<InstructionSet> sets = available_instruction_sets();
  for (const InstructionSet set : sets) {
    if (wanted == nullptr || *wanted == '\0' ? set == sets.back() : to_string(set) == wanted) {
      use_instruction_set(set);
      return set;
    }
  }
  invalid("ASSAY_ISA is '", wanted, "', but this processor supports at most ", to_string(sets.back()));
}

}  // namespace

std::string_view to_string(InstructionSet set) {
  constexpr std::array<std::string_view, 3> kNames = {"portable", "avx2", "avx512"};
  return kNames[static_cast<size_t>(set)];
}

std::vector<InstructionSet> available_instruction_sets() {
  static const int64_t kTargets = hwy::SupportedTargets();
  std::vector<InstructionSet> sets = {InstructionSet::kPortable};
  if ((kTargets & HWY_AVX2) != 0) sets.push_back(InstructionSet::kAvx2);
  if ((kTargets & HWY_AVX3) != 0) sets.push_back(InstructionSet::kAvx512);
  return sets;
}

InstructionSet instruction_set() {
  const int set = chosen.load(std::memory_order_relaxed);
  return set == kUnchosen ? choose() : static_cast<InstructionSet>(set);
}

void use_instruction_set(InstructionSet set) {
  require(set <= available_instruction_sets().back(), "this processor lacks ", to_string(set));
  hwy::DisableTargets((set < InstructionSet::kAvx512 ? HWY_AVX3 : 0) | (set < InstructionSet::kAvx2 ? HWY_AVX2 : 0));
  chosen = static_cast<int>(set);
}

}  // namespace assay
