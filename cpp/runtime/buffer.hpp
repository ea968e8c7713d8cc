#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>

#include "runtime/index.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace fastlogit {

// As NumPy does for its arrays: faulting in small pages costs more than filling them.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  const auto first = std::uintptr_t(round_up(Index(reinterpret_cast<std::uintptr_t>(data)), 4096));
  if (bytes >= 4 << 20) madvise(reinterpret_cast<void*>(first), bytes - 4096, MADV_HUGEPAGE);
#endif
}

// Uninitialised memory, aligned to a cache line: a vector load that straddles two costs double.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) { reserve(size); }

  // The contents are lost when it grows.
  T* reserve(Index size) {
    if (size > capacity_) {
      data_.reset(static_cast<T*>(::operator new(std::size_t(size) * sizeof(T), kAlignment)));
      capacity_ = size;
      prefer_huge_pages(data(), std::size_t(size) * sizeof(T));
    }
    return data();
  }
  T* zeros(Index size) {
    std::fill_n(reserve(size), size, T(0));
    return data();
  }
  T* data() const { return data_.get(); }
  T& operator[](Index at) const { return data()[at]; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<T, Free> data_;
  Index capacity_ = 0;
};

}  // namespace fastlogit
