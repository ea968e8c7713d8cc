// A factor as its codes. It stands for the one-hot columns of its levels, which are never formed.
#pragma once

#include "design/design_matrix.hpp"

namespace fastlogit {

// Each row's code is a place in a dictionary of this size, or -1 where the value is missing.
template <class Code>
struct Codes {
  std::span<const Code> of_rows;
  Index dictionary;
};

// The weight of the rows with each code, the missing ones first. Null weights are ones. Throws
// std::invalid_argument if a code is out of range, as the next one does.
template <class Code>
std::vector<double> tally_codes(Codes<Code> codes, const double* weights);

// A row with code c has a 1 in column lookup[c + 1], or in none if that is -1.
template <class Code>
std::shared_ptr<const DesignMatrix> view_categorical(std::span<const Code> codes,
                                                     std::vector<std::int32_t> lookup,
                                                     Index columns);

}  // namespace fastlogit
