// The likelihood of which rows of a group are its events, given how many are.
#pragma once

#include <span>
#include <vector>

#include "family/family.hpp"
#include "linalg/products.hpp"
#include "runtime/thread_pool.hpp"

namespace fastlogit {

// Its rows lie together, the events first. It has both kinds.
struct Group {
  Index rows, events;
  double weight;
};

// For consecutive groups of one event each, where it is a softmax. Returns the weighted loss, and
// replaces the scores with its derivatives.
double choice_loss(double* scores, std::span<const Group> groups);

// For any number of events, by the recursion of Gail, Lubin and Rubinstein (1981).
//
// The scores are shifted until independent rows would have about as many events as the group does,
// so every term is a probability and their sum is not small. The recursion counts flips away from
// the observed outcomes: up for an event, and down for another row. The count must end at zero.
// Nearly sure groups then keep their digits. An object is one thread's working memory.
class ConditionalRecursion {
 public:
  explicit ConditionalRecursion(ThreadPool& pool) : pool_(pool) {}

  // As choice_loss.
  double loss(double* scores, const Group& group);
  // After `loss`. With rows x of X, fills `out` so that x'out + out'x is the weighted Hessian.
  // Both have room for whole vectors.
  void half_hessian(Lines<const double> x, Lines<double> out);

 private:
  // A number for each count in `counts`, and a zero on either side of them.
  struct Band {
    Index origin;  // the place in the table of count 0
    Range counts;
  };

  double shift(const double* scores);
  void run_backwards();
  template <class Visit>
  void run_forwards(Visit visit);
  Index step(Index row) const { return row < group_.events ? 1 : -1; }

  ThreadPool& pool_;
  const std::shared_ptr<const Family> binomial_ = binomial_family();
  Group group_;
  std::vector<double> flip_, stay_;  // each row's chances, were the rows independent
  std::vector<double> flipped_;      // its chance to flip, given the number of events
  // Before each row: the chance that the rest bring each count back to zero.
  std::vector<Band> bands_;
  std::vector<double> table_;
  double total_;  // the chance of the right number of events
  std::vector<double> work_, reached_[2], sums_[2];
};

}  // namespace fastlogit
