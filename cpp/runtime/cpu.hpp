#pragma once

#include <string>
#include <vector>

#ifdef FASTLOGIT_X86_LEVELS
#include <cpuid.h>
#endif

namespace fastlogit {

// The builds of the core that this processor can run, slowest first. The features are those that
// CMakeLists.txt turns on. They are read directly, as __builtin_cpu_supports needs a start-up
// routine that not every toolchain runs.
inline std::vector<std::string> instruction_sets() {
  std::vector<std::string> names{"baseline"};
#ifdef FASTLOGIT_X86_LEVELS
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned basic = 0, extended = 0, saved = 0, unused;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
  if (!has(basic, bit_OSXSAVE | bit_AVX | bit_FMA)) return names;
  // The system must save the wide registers too.
  constexpr unsigned kSavesAvx = 0x06, kSavesAvx512 = 0xe6;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
  if (!has(extended, bit_AVX2 | bit_BMI2) || !has(saved, kSavesAvx)) return names;
  names.push_back("avx2");
  if (has(extended, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW) &&
      has(saved, kSavesAvx512))
    names.push_back("avx512");
#endif
  return names;
}

}  // namespace fastlogit
