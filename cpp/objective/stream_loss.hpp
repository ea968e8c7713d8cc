#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "objective/loss.hpp"

namespace fastlogit {

struct Sums {
  double loss = 0;
  Vector gradient;
  Curvature curvature;
};

// One pass over rows that live elsewhere: in chunks, or on a cluster.
using Pass = std::function<Sums(const Vector& theta, const std::optional<CurvatureRequest>&)>;

class StreamLoss final : public Loss {
 public:
  StreamLoss(Pass pass, Shape shape, Index outputs, Scaling scaling, ThreadPool& pool)
      : Loss(shape, outputs, std::move(scaling), pool), pass_(std::move(pass)) {}

  double evaluate(const Vector& theta, Vector& gradient) override {
    theta_ = theta;
    run(std::exchange(expected_, std::nullopt));
    gradient = last_.gradient;
    return last_.loss;
  }

  Curvature curvature(const CurvatureRequest& request) override {
    if (answered_ != request) run(request);
    answered_.reset();
    return std::move(last_.curvature);
  }

  void expect(const CurvatureRequest& request) override { expected_ = request; }

 private:
  void run(std::optional<CurvatureRequest> request) {
    last_ = pass_(theta_, request);
    answered_ = std::move(request);
    ++passes;
  }

  Pass pass_;
  Vector theta_;
  Sums last_;
  std::optional<CurvatureRequest> expected_, answered_;
};

}  // namespace fastlogit
