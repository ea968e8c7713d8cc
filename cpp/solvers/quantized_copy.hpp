#pragma once

#include "objective/loss.hpp"

namespace fastlogit {

// A loss's quantized copy, made when it is first wanted.
class QuantizedCopy {
 public:
  explicit QuantizedCopy(const Loss& exact) : exact_(exact) {}

  // Null if the data allows none.
  Loss* get() {
    if (!copy_) copy_ = exact_.quantized();
    return copy_.get();
  }

 private:
  const Loss& exact_;
  std::unique_ptr<Loss> copy_;
};

}  // namespace fastlogit
