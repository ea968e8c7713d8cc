#include "bindings/common.hpp"
#include "solvers/solver.hpp"

namespace fastlogit::bindings {
namespace {

// In the order of the enumerations.
constexpr std::array kAlgorithms{"auto", "lbfgs", "newton", "cd", "gd"};
constexpr std::array kStops{"converged", "rounding", "separated", "max_iter", "stalled"};

// One problem, solved for each strength of the penalty in turn.
struct Job {
  py::object owner;
  const Problem* problem;
  Penalty penalty;
  std::vector<double> strengths;
  Vector start;
  Options options;
};

Job make_job(py::object owner, const Doubles& penalty, const MaybeDoubles& bounds,
             std::vector<double> strengths, const Doubles& start, const std::string& algorithm,
             double tolerance, Index max_iterations, double separated_below, Index thinning) {
  const Problem& problem = owner.cast<const Problem&>();
  const Index width = problem.shape.columns + 1, size = problem.size();
  const auto name = std::ranges::find(kAlgorithms, algorithm);
  require(name != kAlgorithms.end(), "unknown algorithm");
  require(thinning >= 1 && thinning <= 1 << 20, "thinning is out of range");
  Job job{owner,
          &problem,
          {},
          std::move(strengths),
          Vector::Map(checked(start, size, "start"), size),
          {Algorithm(name - kAlgorithms.begin()), tolerance, max_iterations, separated_below,
           thinning}};

  const auto terms = Table::Map(checked(penalty, 2 * width, "penalty"), width, 2);
  require(terms.allFinite() && terms.minCoeff() >= 0 && job.start.allFinite(),
          "the penalty or the start is not valid");
  job.penalty.l2 = terms.col(0).replicate(problem.outputs, 1);
  if (job.options.algorithm != Algorithm::cd) {
    require(!bounds && terms.col(1).isZero(0), "L1 terms and bounds need coordinate descent");
    return job;
  }
  job.penalty.l1 = terms.col(1).replicate(problem.outputs, 1);
  const double* const limits = checked(bounds, 2 * size, "bounds");
  job.penalty.lower =
      limits ? Vector(Vector::Map(limits, size)) : Vector::Constant(size, -kInfinity);
  job.penalty.upper =
      limits ? Vector(Vector::Map(limits + size, size)) : Vector::Constant(size, kInfinity);
  require((job.penalty.lower.array() <= job.start.array() &&
           job.start.array() <= job.penalty.upper.array())
              .all(),
          "the start is outside the bounds");
  return job;
}

py::list solve(const std::vector<py::object>& handles, int threads, bool spread,
               const std::optional<py::function>& progress) {
  std::vector<const Job*> jobs;
  std::vector<Doubles> thetas;
  std::vector<double*> destinations;
  for (const py::object& handle : handles) {
    const Job* job = jobs.emplace_back(&handle.cast<const Job&>());
    thetas.push_back(Doubles({std::ssize(job->strengths), job->problem->size()}));
    destinations.push_back(thetas.back().mutable_data());
  }
  std::vector<std::vector<Report>> reports(jobs.size());
  released(threads, [&](Team& team) {
    const auto run = [&](Index number) {
      const Job& job = *jobs[number];
      Options options = job.options;
      if (progress) {
        options.progress = [&](Index iteration, double objective, double gap) {
          const WithGil acquired;
          call_python(*progress, number, reports[number].size(), iteration, objective, gap);
        };
      }
      const auto loss = job.problem->make_loss(team);
      const auto keep = [&](Report report) {
        Vector::Map(destinations[number] + reports[number].size() * loss->size(), loss->size()) =
            report.theta;
        report.theta = Vector();
        reports[number].push_back(std::move(report));
      };
      fastlogit::solve(*loss, std::move(options), job.start, {job.penalty, job.strengths, keep});
    };
    // Only the calling thread may call Python.
    const bool in_memory =
        std::ranges::all_of(jobs, [](auto job) { return bool(job->problem->rows.x); });
    if (spread && in_memory && !progress) return team.run(std::ssize(jobs), run);
    for (Index number = 0; number < std::ssize(jobs); ++number) run(number);
  });

  py::list out;
  for (std::size_t number = 0; number < jobs.size(); ++number) {
    py::list own;
    for (const Report& report : reports[number]) {
      own.append(py::make_tuple(kAlgorithms[int(report.algorithm)], kStops[int(report.stop)],
                                report.iterations, report.passes, report.loss, report.objective,
                                report.gap, report.runaway, to_array(report.history)));
    }
    out.append(py::make_tuple(thetas[number], own));
  }
  return out;
}

}  // namespace

void bind_solve(py::module_& module) {
  py::class_<Job>(module, "Job", py::module_local()).def(py::init(&make_job));
  module.def("solve", solve);
}

}  // namespace fastlogit::bindings
