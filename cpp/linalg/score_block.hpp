#pragma once

#include "runtime/index.hpp"

namespace fastlogit {

// A number for each output of a block of rows: scores, or what has been made of them.
struct ScoreBlock {
  double* data;
  Index rows, outputs, stride;

  double* operator[](Index output) const { return data + output * stride; }
};

}  // namespace fastlogit
