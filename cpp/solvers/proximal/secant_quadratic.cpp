#include "solvers/proximal/secant_quadratic.hpp"

namespace fastlogit {
namespace {

// The base on some rising coordinates, numbered by their position among them.
SecantBase restricted(const SecantBase& base, const Indices& chosen) {
  SecantBase out{base.diagonal(chosen), {}, {}};
  for (std::size_t b = 0; b < base.blocks.size(); ++b) {
    Indices members;
    Indices& places = out.blocks.emplace_back();
    for (Index a = 0; a < std::ssize(base.blocks[b]); ++a) {
      const auto found = std::ranges::lower_bound(chosen, base.blocks[b][a]);
      if (found == chosen.end() || *found != base.blocks[b][a]) continue;
      members.push_back(a);
      places.push_back(found - chosen.begin());
    }
    out.hessians.push_back(base.hessians[b](members, members));
  }
  return out;
}

Vector times(const SecantBase& base, const Vector& vector) {
  Vector product = base.diagonal.cwiseProduct(vector);
  for (std::size_t b = 0; b < base.blocks.size(); ++b)
    product(base.blocks[b]) = Vector(base.hessians[b] * Vector(vector(base.blocks[b])));
  return product;
}

// H = scale base + the sum of signs[i] terms[i] terms[i]'.
class SecantQuadratic final : public Quadratic {
 public:
  SecantQuadratic(SecantBase base, double scale, Matrix terms, Vector signs)
      : base_(std::move(base)),
        scale_(scale),
        terms_(std::move(terms)),
        signs_(std::move(signs)),
        members_(base_.diagonal.size()),
        block_slopes_(base_.blocks.size()) {
    diagonal_ = scale * base_.diagonal;
    for (Index a = 0; a < diagonal_.size(); ++a)
      diagonal_[a] += signs_.dot(terms_.col(a).cwiseAbs2());
    diagonal_ = diagonal_.cwiseMax(1e-12 * scale * base_.diagonal);
    for (Index b = 0; b < std::ssize(base_.blocks); ++b) {
      for (Index place = 0; const Index a : base_.blocks[b]) members_[a] = {b, place++};
    }
  }

  void clear() override {
    moves_.setZero(diagonal_.size());
    loadings_.setZero(signs_.size());
    for (std::size_t b = 0; b < base_.blocks.size(); ++b)
      block_slopes_[b].setZero(base_.blocks[b].size());
  }
  void move(Index at, double amount) override {
    moves_[at] += amount;
    loadings_ += amount * signs_.cwiseProduct(terms_.col(at));
    if (const auto [block, place] = members_[at]; block >= 0)
      block_slopes_[block] += amount * base_.hessians[block].col(place);
  }
  double slope(Index at) const override {
    const auto [block, place] = members_[at];
    const double own = block < 0 ? base_.diagonal[at] * moves_[at] : block_slopes_[block][place];
    return scale_ * own + loadings_.dot(terms_.col(at));
  }
  double cost(Index at) const override {
    const Index block = members_[at].block;
    return kVisitCost + (block < 0 ? 0 : gram_visit_cost(std::ssize(base_.blocks[block])));
  }

 private:
  struct Member {
    Index block = -1, place = 0;
  };

  SecantBase base_;
  double scale_;
  Matrix terms_;  // a column for each coordinate
  Vector signs_, moves_, loadings_;
  std::vector<Member> members_;
  std::vector<Vector> block_slopes_;
};

}  // namespace

std::unique_ptr<Quadratic> secant_quadratic(const SecantBase& base,
                                            const std::deque<SecantPair>& pairs,
                                            const Indices& working) {
  // Every inner product has a step on one side, so coordinates that none has moved do not count.
  Vector moved = Vector::Zero(base.diagonal.size());
  for (const SecantPair& pair : pairs) moved += pair.step.cwiseAbs();
  moved(working).setOnes();
  Indices support, places;
  for (Index at = 0; at < moved.size(); ++at) {
    if (places.size() < working.size() && working[places.size()] == at)
      places.push_back(std::ssize(support));
    if (moved[at] > 0) support.push_back(at);
  }
  const SecantBase own = restricted(base, support);

  constexpr double kMostRescaling = 10;
  double scale = 1;
  if (!pairs.empty()) {
    const Vector step = pairs.back().step(support);
    const double modelled = step.dot(times(own, step));
    if (modelled > 0) {
      scale = std::clamp(step.dot(pairs.back().change(support)) / modelled, 1 / kMostRescaling,
                         kMostRescaling);
    }
  }
  std::vector<Vector> terms;  // added, removed, added, ...
  for (const SecantPair& pair : pairs) {
    const Vector step = pair.step(support), change = pair.change(support);
    Vector expected = scale * times(own, step);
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
    chosen.row(i) = terms[i](places);
    signs[i] = i % 2 ? -1 : 1;
  }
  return std::make_unique<SecantQuadratic>(restricted(own, places), scale, std::move(chosen),
                                           std::move(signs));
}

}  // namespace fastlogit
