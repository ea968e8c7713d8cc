#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "objective/loss.hpp"

namespace fastlogit {

struct Sums {
  double loss = 0;
  Vector gradient;
  Curvature curvature;  // as requested
};

// One pass over rows that live elsewhere: in chunks, or on a cluster.
using Pass = std::function<Sums(const Vector& theta, const std::optional<CurvatureRequest>&)>;

// A pass that is made over a loss in memory.
inline Sums sum_rows(Loss& loss, const Vector& theta,
                     const std::optional<CurvatureRequest>& request) {
  Evaluation found = loss.evaluate(theta, request);
  return {found.loss, std::move(found.gradient),
          request ? found.hessian->compute(*request) : Curvature()};
}

class StreamLoss final : public Loss {
 public:
  StreamLoss(Problem& problem, Pass pass)
      : Loss(problem, {.streamed = true}), pass_(std::move(pass)) {}

  Evaluation evaluate(const Vector& theta,
                      const std::optional<CurvatureRequest>& expected) override {
    Sums sums = run(theta, expected);
    return {sums.loss, std::move(sums.gradient),
            std::make_unique<StreamHessian>(*this, theta, expected, std::move(sums.curvature))};
  }

 private:
  // It answers the expected request once for nothing, and any other with a pass.
  class StreamHessian final : public Hessian {
   public:
    StreamHessian(StreamLoss& loss, Vector theta, std::optional<CurvatureRequest> answered,
                  Curvature answer)
        : loss_(loss),
          theta_(std::move(theta)),
          answered_(std::move(answered)),
          answer_(std::move(answer)) {}

    Curvature compute(const CurvatureRequest& request) override {
      Curvature answer = std::move(answer_);
      if (std::exchange(answered_, std::nullopt) == request) return answer;
      answer.clear();
      return loss_.run(theta_, request).curvature;
    }

   private:
    StreamLoss& loss_;
    Vector theta_;
    std::optional<CurvatureRequest> answered_;
    Curvature answer_;
  };

  Sums run(const Vector& theta, const std::optional<CurvatureRequest>& request) {
    ++problem.passes;
    return pass_(theta, request);
  }

  Pass pass_;
};

}  // namespace fastlogit
