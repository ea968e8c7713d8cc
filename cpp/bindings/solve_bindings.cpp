#include "bindings/common.hpp"
#include "solvers/solver.hpp"

namespace fastlogit::bindings {
namespace {

// One problem, solved for each strength of the penalty in turn.
struct Job {
  py::object owner;
  const Problem* problem;
  Penalty penalty;
  std::vector<double> strengths;
  Vector start;
  Options options;
};

// A theta and a report for each strength.
struct Answer {
  Doubles thetas;
  std::vector<Report> reports;
};

Job make_job(py::object owner, const Doubles& penalty, const MaybeDoubles& bounds,
             std::vector<double> strengths, const Doubles& start, Algorithm algorithm,
             double tolerance, Index max_iterations, double separated_below,
             Index subsample_every) {
  const Problem& problem = owner.cast<const Problem&>();
  const Index width = problem.shape.columns + 1, size = problem.size();
  require(algorithm >= Algorithm::automatic && algorithm <= Algorithm::gd, "unknown algorithm");
  require(subsample_every >= 1 && subsample_every <= 1 << 20, "subsample_every is out of range");
  Job job{owner,
          &problem,
          {},
          std::move(strengths),
          Vector::Map(checked(start, size, "start"), size),
          {algorithm, tolerance, max_iterations, separated_below, subsample_every}};

  const auto terms = Matrix::Map(checked(penalty, 2 * width, "penalty"), width, 2);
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

std::vector<Answer> solve(const std::vector<py::object>& handles, int threads, bool job_per_thread,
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
  released(threads, [&](ThreadPool& pool) {
    const auto run = [&](Index number) {
      const Job& job = *jobs[number];
      Options options = job.options;
      if (progress) {
        options.progress = [&](Index iteration, double objective, double gap) {
          const WithGil acquired;
          call_python(*progress, number, reports[number].size(), iteration, objective, gap);
        };
      }
      const auto loss = job.problem->make_loss(pool);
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
    if (job_per_thread && in_memory && !progress) return pool.run(std::ssize(jobs), run);
    for (Index number = 0; number < std::ssize(jobs); ++number) run(number);
  });

  std::vector<Answer> answers;
  for (std::size_t number = 0; number < jobs.size(); ++number)
    answers.push_back({thetas[number], std::move(reports[number])});
  return answers;
}

}  // namespace

void bind_solve(py::module_& module) {
  // These names are the ones that users see.
  py::enum_<Algorithm>(module, "Algorithm", py::module_local())
      .value("auto", Algorithm::automatic)
      .value("lbfgs", Algorithm::lbfgs)
      .value("newton", Algorithm::newton)
      .value("cd", Algorithm::cd)
      .value("gd", Algorithm::gd);
  py::enum_<Stop>(module, "Stop", py::module_local())
      .value("converged", Stop::converged)
      .value("rounding", Stop::rounding)
      .value("separated", Stop::separated)
      .value("max_iter", Stop::max_iterations)
      .value("stalled", Stop::stalled);
  py::class_<Report>(module, "Report", py::module_local())
      .def_readonly("algorithm", &Report::algorithm)
      .def_readonly("stop", &Report::stop)
      .def_readonly("iterations", &Report::iterations)
      .def_readonly("passes", &Report::passes)
      .def_readonly("loss", &Report::loss)
      .def_readonly("objective", &Report::objective)
      .def_readonly("gap", &Report::gap)
      .def_readonly("runaway", &Report::runaway)
      .def_property_readonly("history", [](const Report& own) { return to_array(own.history); });
  py::class_<Answer>(module, "Answer", py::module_local())
      .def_readonly("thetas", &Answer::thetas)
      .def_readonly("reports", &Answer::reports);
  py::class_<Job>(module, "Job", py::module_local())
      .def(py::init(&make_job), "problem"_a, py::kw_only(), "penalty"_a, "bounds"_a = py::none(),
           "strengths"_a, "start"_a, "algorithm"_a, "tolerance"_a, "max_iterations"_a,
           "separated_below"_a, "subsample_every"_a = 1);
  module.def("solve", solve, "jobs"_a, "threads"_a, py::kw_only(), "job_per_thread"_a = false,
             "progress"_a = py::none());
}

}  // namespace fastlogit::bindings
