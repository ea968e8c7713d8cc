// Times the core without Python: each kernel beside a bare read of the same memory, then each
// solver. There is one program for each instruction set.
//
//   harness_avx2 [rows [columns [most threads]]] [strategy=value ...]
//
// Each strategy=value forces a choice on the solvers, as in quantize=off.
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "objective/predict.hpp"
#include "objective/row_loss.hpp"
#include "runtime/random.hpp"
#include "simd/simd.hpp"
#include "solvers/solver.hpp"
#include "solvers/structured.hpp"

using namespace fastlogit;

namespace {

template <class Work>
double best_seconds(int runs, Work work) {
  double best = kInfinity;
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

// Columns of unit variance, each correlated 0.7 with the one before, and labels from a model.
template <class T>
struct Data {
  Index n, p;
  bool row_major;
  Buffer<T> values;
  Vector targets, classes;
  Scaling scaling;

  Data(Index n, Index p, bool row_major)
      : n(n),
        p(p),
        row_major(row_major),
        values(n * p),
        targets(n),
        classes(n),
        scaling{Vector::Zero(p + 1), Vector::Ones(p + 1), Vector::Constant(p + 1, 5)} {
    std::uint64_t draw = 0;
    for (Index i = 0; i < n; ++i) {
      double x = 0, score = 0;
      for (Index j = 0; j < p; ++j) {
        x = 0.7 * x + 2.47 * (random_unit(draw++) - 0.5);
        values[row_major ? i * p + j : j * n + i] = T(x);
        score += x * std::sin(double(j + 1)) * 3 / std::sqrt(p);
      }
      const double chance = 1 / (1 + std::exp(-score));
      targets[i] = random_unit(draw++) < chance;
      classes[i] = std::floor(2 * chance + 3 * random_unit(draw++));
    }
  }

  std::shared_ptr<const DesignMatrix> view() const {
    return view_dense(values.data(), n, p, row_major ? p : n, row_major);
  }
};

// Several streams at once, which is the fastest way that a core reads memory.
double bare_read(const double* data, Index size, ThreadPool& pool) {
  constexpr int kStreams = 4;
  return pool.sum(size, [=](Range range) {
    simd::Doubles sums[kStreams] = {};
    const Index length = range.size() / kStreams;
    for (Index at = 0; at + simd::kWidth <= length; at += simd::kWidth) {
      for (int s = 0; s < kStreams; ++s)
        sums[s] += simd::load(data + range.begin + s * length + at);
    }
    return simd::sum(sums[0] + sums[1] + sums[2] + sums[3]);
  });
}

template <class T>
void time_kernels(const Data<T>& data, ThreadPool& pool) {
  const double bytes = double(data.n * data.p) * sizeof(T);
  [[maybe_unused]] volatile double sink = 0;
  const double read = best_seconds(7, [&] {
    sink = bare_read(reinterpret_cast<const double*>(data.values.data()), Index(bytes / 8), pool);
  });
  const auto show = [&](const char* name, double seconds) {
    std::printf("  %-24s %9.2f ms %7.1f GB/s %6.2f x read\n", name, seconds * 1e3,
                bytes / seconds / 1e9, seconds / read);
  };
  show("bare read", read);

  const auto x = data.view();
  show("column statistics", best_seconds(5, [&] { x->moments(nullptr, pool); }));
  for (const Index outputs : {1, 5}) {
    const auto family = classifier_family(outputs);
    Problem problem(x->shape, *family, data.scaling, pool);
    RowLoss loss(problem, {x, {(outputs == 1 ? data.targets : data.classes).data()}});
    const Vector theta = Vector::LinSpaced(problem.layout.size(), -0.1, 0.1);
    show(outputs == 1 ? "loss and gradient" : "the same, 5 classes",
         best_seconds(7, [&] { loss.evaluate(theta, {}); }));
    if (outputs > 1) continue;
    const auto hessian = loss.evaluate(theta, {}).hessian;
    show("exact float32 Hessian", best_seconds(2, [&] {
           hessian->compute({{all_indices(theta.size())}, kInfinity, false});
         }));
    Matrix out(2, data.n);
    show("probabilities", best_seconds(5, [&] {
           predict(*x, {*family, theta.data(), &theta[data.p]}, nullptr, Prediction::probabilities,
                   out.data(), pool);
         }));
  }
}

void show_fit(const char* name, double seconds, const Report& report) {
  std::printf("  %-24s %9.2f ms %7.1f passes, objective %.10g, gap %.0e\n", name, seconds * 1e3,
              report.passes, report.objective, report.gap);
}

void time_solvers(const Data<double>& data, const Strategy& forced, ThreadPool& pool) {
  const auto family = binomial_family();
  const auto events = Index(data.targets.sum());
  const std::pair<const char*, Algorithm> solvers[] = {{"lbfgs", Algorithm::lbfgs},
                                                       {"newton", Algorithm::newton},
                                                       {"cd, with L1", Algorithm::cd},
                                                       {"gd", Algorithm::gd}};
  for (const auto& [name, algorithm] : solvers) {
    const Vector ones = Vector::Ones(data.p + 1);
    const Penalty penalty = algorithm == Algorithm::cd
                                ? Penalty{0 * ones, 100 * ones, -kInfinity * ones, kInfinity * ones}
                                : Penalty{ones, {}, {}, {}};
    Report report;
    const double seconds = best_seconds(1, [&, chosen = algorithm] {
      const auto x = data.view();
      Problem problem(x->shape, *family, data.scaling, pool);
      RowLoss loss(problem, {x, {data.targets.data()}});
      const Options options{.algorithm = chosen,
                            .rarest_class_rows = std::min(events, data.n - events),
                            .strategy = forced};
      solve(loss, options, 0 * ones,
            {penalty, std::array{1.0}, [&](Report found) { report = found; }});
    });
    show_fit(name, seconds, report);
  }
}

void time_structures(const Data<double>& data, ThreadPool& pool) {
  using Codes = std::vector<std::int32_t>;
  const auto coded = [&](auto code) {
    Codes codes(data.n);
    for (Index i = 0; i < data.n; ++i) codes[i] = std::int32_t(code(i));
    return codes;
  };
  // Consecutive rows make a group, and the last one takes what is left over.
  const auto groups_of = [&](Index size) {
    return coded([&](Index i) { return std::min(i / size, data.n / size - 1); });
  };
  const auto factor = [](const Codes& codes) { return Factor{codes, std::ranges::max(codes) + 1}; };
  const auto time = [&](const char* name, const Structure& structure, double spacing = 0) {
    const auto x = data.view();
    const auto family = binomial_family();
    Problem problem(x->shape, *family, data.scaling, pool, structure.nuisance);
    Vector start = Vector::Zero(problem.layout.size());
    start.tail(structure.nuisance).setLinSpaced(-spacing, spacing);
    Report report;
    const double seconds = best_seconds(1, [&] {
      StructuredLoss loss(problem, x, nullptr, structure);
      report = solve_structured(loss, {.tolerance = 1e-16}, start).report;
    });
    show_fit(name, seconds, report);
  };
  if (data.n < 100 * data.p) return;  // such models would be separated

  const Codes grades = coded([&](Index i) { return data.classes[i]; });
  time("ordinal", *ordinal_structure(factor(grades), nullptr), 2);
  const Codes sets = groups_of(5), people = groups_of(40);
  const Codes firms = coded([](Index i) { return 97 * random_unit(i); });
  Vector chosen = Vector::Zero(data.n), events = data.targets;
  for (Index first = 0, best; first + 5 <= data.n; first += 5)
    data.classes.segment(first, 5).maxCoeff(&best), chosen[first + best] = 1;
  for (Index first = 0; first + 40 <= data.n; first += 40) events.segment(first, 2) << 0, 1;
  time("conditional, 1 in 5", *conditional_structure(factor(sets), {chosen.data()}));
  time("conditional, sets of 40", *conditional_structure(factor(people), {events.data()}));
  time("two fixed effects",
       *fixed_effects_structure({factor(people), factor(firms)}, {events.data()}));
}

template <class T>
void run(Index n, Index p, bool row_major, int most_threads, const Strategy& forced) {
  const Data<T> data(n, p, row_major);
  for (int threads = 1; threads <= most_threads; threads *= 2) {
    std::printf("%s, %td x %td float%zu, %s-major, %d thread(s)\n", simd::kName, n, p,
                8 * sizeof(T), row_major ? "row" : "column", threads);
    ThreadPool pool(threads);
    time_kernels(data, pool);
    if constexpr (sizeof(T) == 8) {
      if (row_major) time_solvers(data, forced, pool), time_structures(data, pool);
    }
  }
}

}  // namespace

int usage() {
  std::fputs("usage: harness [rows [columns [most threads]]] [strategy=value ...]\n", stderr);
  for (const auto& [name, values] : Strategy::choices()) {
    std::fprintf(stderr, "  %s", name.c_str());
    for (char before = '='; const std::string& value : values)
      std::fprintf(stderr, "%c%s", std::exchange(before, '|'), value.c_str());
    std::fputc('\n', stderr);
  }
  return 2;
}

int main(int count, char** arguments) {
  std::array<Index, 3> sizes{1000000, 100, std::max(std::thread::hardware_concurrency(), 1u)};
  Strategy forced;
  for (std::size_t given = 0; const std::string text : std::span(arguments + 1, count - 1)) {
    try {
      const std::size_t equals = text.find('=');
      if (equals == text.npos) {
        sizes.at(given++) = std::stol(text);
      } else {
        forced.force(text.substr(0, equals), text.substr(equals + 1));
      }
    } catch (const std::logic_error&) {
      return usage();
    }
  }
  const auto [n, p, threads] = sizes;
  if (n < 2 || p < 1 || threads < 1) return usage();
  for (const bool row_major : {true, false}) {
    run<double>(n, p, row_major, int(threads), forced);
    run<float>(n, p, row_major, int(threads), forced);
  }
}
