#pragma once

#include <memory>
#include <vector>

#include "runtime/buffer.hpp"

namespace fastlogit {

// Lends buffers of one size, and lends each again once it is let go: fresh memory costs more in
// page faults than filling it does. For one thread.
template <class T>
class Recycler {
 public:
  explicit Recycler(Index size) : size_(size) {}

  std::shared_ptr<Buffer<T>> lend() {
    for (const auto& buffer : buffers_) {
      if (buffer.use_count() == 1) return buffer;
    }
    return buffers_.emplace_back(std::make_shared<Buffer<T>>(size_));
  }

 private:
  Index size_;
  std::vector<std::shared_ptr<Buffer<T>>> buffers_;
};

}  // namespace fastlogit
