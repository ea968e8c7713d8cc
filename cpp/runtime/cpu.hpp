#pragma once

#include <string>
#include <vector>

namespace fastlogit {

// The builds of the core that this processor can run, slowest first. The features are those that
// CMakeLists.txt turns on.
inline std::vector<std::string> instruction_sets() {
  std::vector<std::string> names{"baseline"};
#ifdef FASTLOGIT_X86_LEVELS
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")))
    return names;
  names.push_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    names.push_back("avx512");
  }
#endif
  return names;
}

}  // namespace fastlogit
