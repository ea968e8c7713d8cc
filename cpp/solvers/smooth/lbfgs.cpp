// L-BFGS (Liu and Nocedal 1989), with the preconditioner as its initial inverse Hessian.
#include "linalg/products.hpp"
#include "policy/steps.hpp"
#include "simd/simd.hpp"
#include "solvers/smooth/preconditioned.hpp"

namespace fastlogit {
namespace {

using namespace simd;

// The two-loop recursion runs on inner products (Chen, Wang and Zhou 2014), so that it reads the
// history in four sweeps rather than in four for each pair. T is the type that stores the history.
template <class T>
class Lbfgs final : public Preconditioned {
 public:
  Lbfgs(const Loss& loss, const Strategy& forced, Index memory)
      : Preconditioned(loss, usual_hessian_rows(Workload::of(loss), forced), forced),
        size_(problem_.layout.size()),
        stride_(round_up(size_, 16)),
        memory_(memory),
        steps_(memory * stride_),
        changes_(memory * stride_),
        products_(memory, memory),
        change_(size_) {}

  void begin(const Objective& objective, const Point& point) override {
    Preconditioned::begin(objective, point);
    forget();
  }

  void before_step(const Point& point, const Proposal& proposal) override {
    preconditioner_.escalate_if_slow();
    Preconditioned::before_step(point, proposal);
  }

  void after_step(const Penalty& penalty, const Point& from, const Point& to,
                  double length) override {
    Preconditioned::after_step(penalty, from, to, length);
    if (preconditioner_.needs_products()) return forget();
    const auto step = [now = to.theta.data(), before = from.theta.data()](Index at, auto count) {
      return load(now + at, count) - load(before + at, count);
    };
    const auto change = [now = to.gradient.data(), before = from.gradient.data()](Index at,
                                                                                  auto count) {
      return load(now + at, count) - load(before + at, count);
    };
    const Index last = stored_ > 0 ? slot(0) : 0;
    if (stored_ == 0)
      std::fill_n(steps_.data(), size_, T(0)), std::fill_n(changes_.data(), size_, T(0));
    const T *const last_step = &steps_[last * stride_], *const last_change =
                                                            &changes_[last * stride_];
    const Eigen::Array3d sums = pool_.sum(size_, [&](Range range) {
      Doubles own{}, with_change{}, with_step{};
      for_vectors(range.size(), [&](Index offset, auto count) {
        const Index at = range.begin + offset;
        const Doubles s = step(at, count), y = change(at, count);
        own += s * y;
        with_change += s * load(last_change + at, count);
        with_step += y * load(last_step + at, count);
      });
      return Eigen::Array3d(sum(own), sum(with_change), sum(with_step));
    });
    // A pair this small is mostly rounding error, which a singular Hessian would magnify.
    if (!(sums[0] > kSmallestPair * to.value + kTiny)) return;

    // Making the pair conjugate to the one before does what an exact line search would have done,
    // for no pass (Vlcek and Luksan 2013). The two overlaps are equal where the loss is quadratic.
    const double overlap = sums[1] * sums[2];
    const bool conjugate = forced_.conjugate_pairs != false && overlap > 0 &&
                           overlap < kMostOverlap * sums[0] &&
                           std::abs(sums[1] - sums[2]) < kMostAsymmetry * std::sqrt(sums[0]);
    // Each pair is scaled to s'y = 1.
    const double unit = 1 / std::sqrt(sums[0] - (conjugate ? overlap : 0));
    const Index slot = stored_++ % memory_;
    const double step_overlap = conjugate ? sums[1] : 0, change_overlap = conjugate ? sums[2] : 0;
    pool_.slices(size_, [&](Range range) {
      T *const new_step = &steps_[slot * stride_], *const new_change = &changes_[slot * stride_];
      for_vectors(range.size(), [=, whole = change_.data()](Index offset, auto count) {
        const Index at = range.begin + offset;
        const Doubles s = unit * (step(at, count) - step_overlap * load(last_step + at, count));
        const Doubles y =
            unit * (change(at, count) - change_overlap * load(last_change + at, count));
        store_as(new_step + at, s, count);
        store_as(new_change + at, y, count);
        store(whole + at, y, count);
      });
    });
    fresh_pair_ = true;
  }

  bool recover() override {
    if (stored_ == 0) return Preconditioned::recover();
    forget();
    return true;
  }

 private:
  Index count() const { return std::min(stored_, memory_); }
  Index slot(Index age) const { return (stored_ - 1 - age) % memory_; }

  void forget() {
    stored_ = 0;
    fresh_pair_ = false;
    gain_ = 1;
  }

  void find_direction(const Point& point, bool discards_history, Vector& direction) override {
    if (discards_history) forget();
    if (stored_ == 0) return Preconditioned::find_direction(point, discards_history, direction);

    const bool fresh = std::exchange(fresh_pair_, false);
    const Matrix dots = project(steps_, point.gradient, fresh ? &change_ : nullptr);
    if (fresh) {
      products_.col(slot(0)).head(count()) = dots.col(1);
      gain_ = 1 / preconditioner_.current().inverse_norm(change_);
    }

    Vector alpha = Vector::Zero(count());
    for (Index age = 0; age < count(); ++age) {
      double value = dots(slot(age), 0);
      for (Index newer = 0; newer < age; ++newer)
        value -= products_(slot(age), slot(newer)) * alpha[slot(newer)];
      alpha[slot(age)] = value;
    }
    combine(changes_, gain_ * alpha, -gain_, point.gradient, direction);
    preconditioner_.apply(direction);

    Vector beta = -alpha - project(changes_, direction, nullptr).col(0);
    for (Index age = count() - 1; age >= 0; --age) {
      for (Index older = age + 1; older < count(); ++older) {
        beta[slot(age)] -= products_(slot(older), slot(age)) * beta[slot(older)];
      }
    }
    combine(steps_, beta, 1, direction, direction);
  }

  // The inner products of each line with one vector or two.
  Matrix project(const Buffer<T>& lines, const Vector& first, const Vector* second) const {
    const Index parts = count_parts(double(size_), kSlice), vectors = second ? 2 : 1;
    Matrix sums = Matrix::Zero(round_up(count() * vectors, 8), parts);
    pool_.run(parts, [&](Index number) {
      const Range mine = piece(size_, parts, number);
      for (Index at = mine.begin; at < mine.end; at += kRun) {
        const Index length = std::min(kRun, mine.end - at);
        for (Index v = 0; v < vectors; ++v) {
          add_dots<T>({(v ? second : &first)->data() + at, 1, length, 0},
                      {&lines[at], count(), length, stride_},
                      {&sums(v * count(), number), 1, count(), 0});
        }
      }
    });
    return sums.rowwise().sum().head(count() * vectors).reshaped(count(), vectors);
  }

  // out = factor * vector + the lines, weighted
  void combine(const Buffer<T>& lines, const Vector& weights, double factor, const Vector& vector,
               Vector& out) const {
    out.resize(size_);
    pool_.slices(size_, [&](Range range) {
      part(out, range) = factor * part(vector, range);
      add_combinations<T>({weights.data(), 1, count(), 0},
                          {&lines[range.begin], count(), range.size(), stride_},
                          {&out[range.begin], 1, range.size(), 0});
    });
  }

  static constexpr double kSmallestPair = 1e-16, kMostOverlap = 0.99, kMostAsymmetry = 0.03;
  static constexpr double kSlice = 8192;
  static constexpr Index kRun = 4096;  // of every line, and still in the cache for a second vector

  Index size_, stride_, memory_, stored_ = 0;
  Buffer<T> steps_, changes_;
  Matrix products_;  // (i, j) is step i times gradient change j, for i no newer than j
  Vector change_;
  bool fresh_pair_ = false;
  double gain_ = 1;
};

}  // namespace

std::unique_ptr<Method> make_lbfgs(const Loss& loss, const Strategy& forced) {
  const History history = lbfgs_history(Workload::of(loss), forced);
  if (history.float32) return std::make_unique<Lbfgs<float>>(loss, forced, history.pairs);
  return std::make_unique<Lbfgs<double>>(loss, forced, history.pairs);
}

}  // namespace fastlogit
