#include "design/quantized.hpp"
#include "simd/simd.hpp"
#include "solvers/proximal/column_quadratic.hpp"

namespace fastlogit {
namespace {

using namespace simd;

// H = unit X'WX on 16-bit columns, with sums in float32. They are rounded once for all steps, and
// are small enough to stay near the cache.
class QuantizedColumns final : public ColumnQuadratic {
  static constexpr Index kChains = 4, kLanesOfSums = kLanes<float>, kPadding = 64;

 public:
  QuantizedColumns(const RowHessian& hessian, const ColumnStore& store, Selection working,
                   Index length)
      : ColumnQuadratic(hessian.loss().problem, store, working), length_(length), moves_(length) {
    const Problem& problem = hessian.loss().problem;
    const Vector curvatures = hessian.weighted_curvatures().col(0);
    unit_ = curvatures.maxCoeff() + kTiny;
    // Subnormal numbers are slow.
    Eigen::ArrayXf::Map(weights_.zeros(length), curvatures.size()) =
        (curvatures.array() > 1e-12 * unit_).select(curvatures.array() / unit_, 0).cast<float>();
    for (const Index at : working) sizes_.push_back(problem.max_abs(at) / kLargestQuantized);
    set_diagonal(problem.pool, [&](Index a) { return sizes_[a] * dot<true>(a, weights_.data()); });
  }

  static Index padded(Index rows) { return round_up(rows, kPadding); }

  void clear() override { moves_.zeros(length_); }
  void move(Index at, double amount) override { add_columns<1>(&at, &amount, moves_.data()); }
  double slope(Index at) const override { return dot<false>(at, moves_.data()); }

 private:
  template <bool Squared>
  double dot(Index at, const float* vector) const {
    const std::int16_t* const own = columns_[at].quantized;
    Vec<float> sums[kChains] = {};
    for (Index row = 0; row < length_; row += kChains * kLanesOfSums) {
      FASTLOGIT_UNROLL
      for (Index v = 0; v < kChains; ++v) {
        const Index first = row + v * kLanesOfSums;
        const Vec<float> x = load<float>(own + first);
        sums[v] += (Squared ? x * x : x) * load<float>(vector + first);
      }
    }
    const Vec<float> total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return unit_ * sizes_[at] * lane_sums<1>(&total)[0];
  }

  // Several at once save loads, stores and multiplications by the weights.
  template <int Count>
  void add_columns(const Index* chosen, const double* amounts, float* moves) const {
    const std::int16_t* own[Count];
    float by[Count];
    for (int c = 0; c < Count; ++c)
      own[c] = columns_[chosen[c]].quantized, by[c] = float(amounts[c] * sizes_[chosen[c]]);
    const float* const weights = weights_.data();
    for (Index row = 0, length = length_; row < length; row += kLanesOfSums) {
      Vec<float> sum = by[0] * load<float>(own[0] + row);
      FASTLOGIT_UNROLL
      for (int c = 1; c < Count; ++c) sum += by[c] * load<float>(own[c] + row);
      store(moves + row, load<float>(moves + row) + load<float>(weights + row) * sum);
    }
  }

  Product product_on(const Indices& members, ThreadPool& pool) override {
    return product_by_parts<float>(
        members, moves_.data(), length_,
        count_parts(double(std::ssize(members) * length_), 1e5 + 100 * double(length_), 8), pool,
        [this](Selection own, const double* amounts, float* moves) {
          constexpr Index kTogether = 6;
          Index i = 0;
          for (; i + kTogether <= std::ssize(own); i += kTogether)
            add_columns<kTogether>(&own[i], amounts + i, moves);
          for (; i < std::ssize(own); ++i) add_columns<1>(&own[i], amounts + i, moves);
        },
        [this](Index a, const float* moves) { return dot<false>(a, moves); });
  }

  // Threads share its products, and not the sweeps.
  double face_cost(Index) const override { return 1; }

  Index length_;
  double unit_;
  std::vector<double> sizes_;      // of each column's stored unit
  Buffer<float> weights_, moves_;  // W and W X d
};

}  // namespace

std::unique_ptr<Quadratic> quantized_columns(const RowHessian& hessian, ColumnStore& store,
                                             Selection working) {
  const Index length = QuantizedColumns::padded(hessian.loss().problem.shape.rows);
  store.quantize(working, length);
  return std::make_unique<QuantizedColumns>(hessian, store, working, length);
}

}  // namespace fastlogit
