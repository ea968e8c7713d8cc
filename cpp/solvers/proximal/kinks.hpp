#pragma once

#include <vector>

#include "runtime/index.hpp"

namespace fastlogit {

// Where a coordinate crosses zero along a line, and how much the slope rises there.
struct Kink {
  double length, jump;
  Index coordinate;
  auto operator<=>(const Kink&) const = default;
};

struct LineMinimum {
  double length = 0, gain = 0;
  Index stopper = -1;  // the coordinate that ends at its kink
};

// The exact minimum, from 0 to `longest`, of a parabola with kinks that starts with this slope. A
// level stretch is followed to its end, which puts a coordinate at zero and keeps the face regular.
inline LineMinimum search_kinks(double slope, double curvature, std::vector<Kink> kinks,
                                double longest) {
  std::ranges::sort(kinks);
  kinks.push_back({kInfinity, 0, -1});
  LineMinimum found;
  for (const Kink& kink : kinks) {
    if (!(slope < 0 || (slope == 0 && curvature == 0 && found.stopper < 0))) break;
    const double vertex = curvature > 0 ? found.length - slope / curvature : kInfinity;
    const double end = std::min({kink.length, longest, vertex}), stride = end - found.length;
    if (end == kInfinity) break;
    found = {end, found.gain - stride * (slope + curvature * stride / 2),
             end == kink.length ? kink.coordinate : -1};
    if (end != kink.length) break;
    slope += curvature * stride + kink.jump;
  }
  return found;
}

}  // namespace fastlogit
