#include "bindings/common.hpp"
#include "policy/stages.hpp"
#include "solvers/solver.hpp"

namespace fastlogit::bindings {
namespace {

// One problem, solved for each strength of the penalty in turn.
struct Job {
  py::object owner;
  const ProblemHandle* problem;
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

Job make_job(py::object owner, const Doubles& l2, const Doubles& l1, const MaybeDoubles& lower,
             const MaybeDoubles& upper, std::vector<double> strengths, const Doubles& start,
             Algorithm algorithm, double tolerance, Index max_iterations, double separated_below,
             Index rarest_class_rows, const std::optional<Strategy>& strategy) {
  const auto& problem = owner.cast<const ProblemHandle&>();
  const ParameterLayout layout = problem.layout();
  require(algorithm >= Algorithm::automatic && algorithm <= Algorithm::gd, "unknown algorithm");
  Job job{owner,
          &problem,
          {},
          std::move(strengths),
          Vector::Map(checked(start, layout.size(), "start"), layout.size()),
          {algorithm, tolerance, max_iterations, separated_below, rarest_class_rows,
           strategy.value_or(Strategy())}};
  require(job.start.allFinite(), "the start is not finite");

  const auto weights = [&](const Doubles& given, const char* name) {
    const auto by_column = Vector::Map(checked(given, layout.width(), name), layout.width());
    require(by_column.allFinite() && by_column.minCoeff() >= 0, "the penalty is not valid");
    return by_column;
  };
  job.penalty.l2 = layout.by_coordinate(weights(l2, "l2"));
  if (algorithm != Algorithm::cd) {
    require(!lower && !upper && weights(l1, "l1").isZero(0),
            "L1 terms and bounds need coordinate descent");
    return job;
  }
  const auto limits = [&](const MaybeDoubles& given, double otherwise) -> Vector {
    if (!given) return Vector::Constant(layout.size(), otherwise);
    return Vector::Map(checked(given, layout.size(), "a bound"), layout.size());
  };
  job.penalty.l1 = layout.by_coordinate(weights(l1, "l1"));
  job.penalty.lower = limits(lower, -kInfinity);
  job.penalty.upper = limits(upper, kInfinity);
  require((job.penalty.lower.array() <= job.start.array() &&
           job.start.array() <= job.penalty.upper.array())
              .all(),
          "the start is outside the bounds");
  return job;
}

std::vector<Answer> solve(const std::vector<py::object>& handles, int threads,
                          const std::optional<py::function>& progress) {
  std::vector<const Job*> jobs;
  std::vector<Doubles> thetas;
  std::vector<double*> destinations;
  for (const py::object& handle : handles) {
    const Job* job = jobs.emplace_back(&handle.cast<const Job&>());
    thetas.push_back(Doubles({std::ssize(job->strengths), job->problem->layout().size()}));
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
      const auto keep = [&](Report report) {
        const Index size = job.start.size();
        Vector::Map(destinations[number] + reports[number].size() * size, size) = report.theta;
        report.theta = Vector();
        reports[number].push_back(std::move(report));
      };
      job.problem->with_loss(pool, [&](Loss& loss) {
        fastlogit::solve(loss, std::move(options), job.start, {job.penalty, job.strengths, keep});
      });
    };
    // Only the calling thread may call Python.
    const auto may_run_aside = [&](const Job* job) {
      return job->problem->rows.x && !progress &&
             suits_one_thread(job->problem->shape, job->options.algorithm);
    };
    if (std::ranges::all_of(jobs, may_run_aside)) return pool.run(std::ssize(jobs), run);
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
  py::class_<Strategy>(module, "Strategy", py::module_local())
      .def(py::init())
      .def("force", &Strategy::force, "name"_a, "value"_a)
      .def_static("choices", [] {
        py::dict choices;
        for (const auto& [name, values] : Strategy::choices()) choices[name.c_str()] = values;
        return choices;
      });
  py::class_<Job>(module, "Job", py::module_local())
      .def(py::init(&make_job), "problem"_a, py::kw_only(), "l2"_a, "l1"_a, "lower"_a = py::none(),
           "upper"_a = py::none(), "strengths"_a, "start"_a, "algorithm"_a, "tolerance"_a,
           "max_iterations"_a, "separated_below"_a, "rarest_class_rows"_a = 0,
           "strategy"_a = py::none());
  module.def("solve", solve, "jobs"_a, "threads"_a, py::kw_only(), "progress"_a = py::none());
}

}  // namespace fastlogit::bindings
