#include "solvers/proximal/quadratic.hpp"

namespace fastlogit {
namespace {

// H = base + the sum of signs[i] terms[i] terms[i]'.
class SecantQuadratic final : public Quadratic {
 public:
  SecantQuadratic(Vector base, Matrix terms, Vector signs)
      : base_(std::move(base)), terms_(std::move(terms)), signs_(std::move(signs)) {
    diagonal_ = base_;
    for (Index a = 0; a < base_.size(); ++a) diagonal_[a] += signs_.dot(terms_.col(a).cwiseAbs2());
    diagonal_ = diagonal_.cwiseMax(1e-12 * base_);
  }

  void clear() override {
    moves_.setZero(base_.size());
    loadings_.setZero(signs_.size());
  }
  void move(Index at, double amount) override {
    moves_[at] += amount;
    loadings_ += amount * signs_.cwiseProduct(terms_.col(at));
  }
  double slope(Index at) const override {
    return base_[at] * moves_[at] + loadings_.dot(terms_.col(at));
  }

 private:
  Vector base_;
  Matrix terms_;  // a column for each coordinate
  Vector signs_, moves_, loadings_;
};

}  // namespace

std::unique_ptr<Quadratic> secant_quadratic(const Vector& diagonal,
                                            const std::deque<SecantPair>& pairs,
                                            const Indices& working) {
  constexpr double kMostRescaling = 10;
  Vector base = diagonal;
  if (!pairs.empty()) {
    const auto& [step, change] = pairs.back();
    const double modelled = step.cwiseAbs2().dot(diagonal);
    if (modelled > 0)
      base *= std::clamp(step.dot(change) / modelled, 1 / kMostRescaling, kMostRescaling);
  }
  std::vector<Vector> terms;  // added, removed, added, ...
  for (const auto& [step, change] : pairs) {
    Vector expected = base.cwiseProduct(step);
    for (std::size_t i = 0; i < terms.size(); ++i)
      expected += (i % 2 ? -1 : 1) * terms[i].dot(step) * terms[i];
    const double modelled = step.dot(expected);
    if (!(modelled > 0)) continue;
    terms.push_back(change / std::sqrt(step.dot(change)));
    terms.push_back(expected / std::sqrt(modelled));
  }
  Matrix chosen(terms.size(), working.size());
  Vector signs(terms.size());
  for (Index i = 0; i < signs.size(); ++i) {
    chosen.row(i) = terms[i](working);
    signs[i] = i % 2 ? -1 : 1;
  }
  return std::make_unique<SecantQuadratic>(base(working), std::move(chosen), std::move(signs));
}

}  // namespace fastlogit
