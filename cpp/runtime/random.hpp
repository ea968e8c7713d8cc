#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace fastlogit {

// SplitMix64 (Steele, Lea and Flood 2014) as a function of a counter, so that any thread can draw
// any row's number. The standard library's distributions differ between platforms.
constexpr std::uint64_t random_bits(std::uint64_t counter) {
  std::uint64_t bits = (counter + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

constexpr double random_unit(std::uint64_t counter) {
  return double(std::int64_t(random_bits(counter) >> 11)) * 0x1p-53;
}

template <class T>
void shuffle(std::vector<T>& items, std::uint64_t& counter) {
  for (std::size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[std::size_t(random_unit(counter++) * double(left))]);
  }
}

}  // namespace fastlogit
