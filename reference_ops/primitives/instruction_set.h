#pragma once

#include <string_view>
#include <vector>

namespace assay {

// Results are the same on each; only the speed differs.
enum class InstructionSet { kPortable, kAvx2, kAvx512 };

std::string_view to_string(InstructionSet set);

// Those that this processor has, the best last.
std::vector<InstructionSet> available_instruction_sets();

// The best available, unless the environment variable ASSAY_ISA or `use_instruction_set` names another.
InstructionSet instruction_set();
// Not while a model runs.
void use_instruction_set(InstructionSet set);

#ifdef __x86_64__
template <class F>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl,fma,f16c,bmi2"), gnu::flatten]] auto with_avx512(const F& loop) {
  return loop();
}

template <class F>
[[gnu::target("avx2,fma,f16c,bmi2"), gnu::flatten]] auto with_avx2(const F& loop) {
  return loop();
}
#endif

// Runs a plain loop as compiled for the instruction set in use. The compiler may neither reorder nor fuse floating
// arithmetic, so the bits stay the same. Everything that `loop` calls is inlined three times: keep it small.
template <class F>
auto vectorized(const F& loop) {
#ifdef __x86_64__
  const InstructionSet set = instruction_set();
  if (set == InstructionSet::kAvx512) return with_avx512(loop);
  if (set == InstructionSet::kAvx2) return with_avx2(loop);
#endif
  return loop();
}

}  // namespace assay
