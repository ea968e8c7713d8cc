"""Each study draws one sample, and says of each result whether it was right.

A study is a function of a random generator. It returns, by name, whether each 95% interval covered
the truth, and whether each 5% test of a true hypothesis rejected it. The tests' names end in
"test". Truths come from the model's own formula, in NumPy.
"""

import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, softmax

import fastlogit

CONSTANT, SLOPE, EFFECT = -0.4, 0.6, 0.5
CUTS = np.array([-0.5, 0.5, 1.5])
NOISE = ["z1", "z2", "z3"]
TERMS = "x + treated + z1 + z2 + z3 + g"
MODELS = {"logit": fastlogit.logit, "mnlogit": fastlogit.mnlogit, "ologit": fastlogit.ologit}


def chances(model, x, treated):
    """Of each outcome. The last one's are the ones that the studies ask about."""
    score = CONSTANT + SLOPE * np.asarray(x) + EFFECT * treated
    if model == "ologit":
        return np.diff(expit(CUTS - score[:, None]), prepend=0, append=1)
    others = [0 * score, -score / 2] if model == "mnlogit" else [0 * score]
    return softmax(np.column_stack([*others, score]), axis=1)


@cache
def population_means(model):
    """The mean risk, the mean effect of treatment and the mean slope, by quadrature."""
    x, weights = np.polynomial.hermite_e.hermegauss(60)

    def risk(treated, shift=0):
        return np.average(chances(model, x + shift, treated)[:, -1], weights=weights)

    slope = sum(risk(one, 1e-5) - risk(one, -1e-5) for one in (0, 1)) / 4e-5
    return (risk(0) + risk(1)) / 2, risk(1) - risk(0), slope


def sample_means(model, data):
    def risk(treated, shift=0):
        return chances(model, data.x + shift, treated)[:, -1].mean()

    own = data.treated.to_numpy()
    return risk(own), risk(1) - risk(0), (risk(own, 1e-5) - risk(own, -1e-5)) / 2e-5


def shared_normal(rng, cluster, share):
    """Standard normal, with this share of its variance common to a cluster."""
    common = rng.normal(size=cluster.max() + 1)[cluster]
    return share**0.5 * common + (1 - share) ** 0.5 * rng.normal(size=len(cluster))


def draw(rng, model, cluster, dependence, by_cluster=False):
    """Outcomes depend on each other through a Gaussian copula, so the marginal model is true."""
    data = pd.DataFrame({name: shared_normal(rng, cluster, dependence) for name in ["x", *NOISE]})
    data["treated"] = cluster % 2 if by_cluster else rng.integers(2, size=len(cluster))
    data["g"], data["cluster"] = rng.choice(list("abc"), len(cluster)), cluster
    ends = chances(model, data.x, data.treated.to_numpy()).cumsum(axis=1)[:, :-1]
    data["y"] = (ndtr(shared_normal(rng, cluster, dependence))[:, None] > ends).sum(axis=1)
    return data


def covers(limits, truth):
    low, high = np.asarray(limits, float).ravel()[-2:]
    return bool(low <= truth <= high)


def rejects(p_value):
    """A test that is not given counts neither way."""
    return np.nan if np.isnan(p_value) else float(p_value < 0.05)


def judge(result, model, means):
    limits, last = result.conf_int(), "2_" * (model == "mnlogit")
    limits = limits.loc["2"] if last else limits
    row = {"x": 1.0, "treated": 1, "g": "a"} | dict.fromkeys(NOISE, 0.0)
    effects = result.avg_slopes(["x", "treated"]).groupby("term").last()
    found = {
        "slope": covers(limits.loc["x"], SLOPE),
        "treatment": covers(limits.loc["treated"], EFFECT),
        "one risk": covers(result.get_prediction(row).conf_int(), chances(model, [1], 1)[0, -1]),
        "mean risk": covers(result.avg_predictions().iloc[-1, -2:], means[0]),
        "mean effect": covers(effects.loc["treated"].iloc[-2:], means[1]),
        "mean slope": covers(effects.loc["x"].iloc[-2:], means[2]),
        "joint test": rejects(result.wald_test(", ".join(last + one for one in NOISE)).pvalue),
        "term test": rejects(result.anova().loc["g", "p_value"]),
    }
    if model == "ologit":
        found["proportional odds test"] = rejects(result.test_proportional_odds().p_value["all"])
    return found


def independent(model, cov_type, rng):
    data = draw(rng, model, np.arange(500), 0)
    result = MODELS[model](f"y ~ {TERMS}", data).fit(cov_type=cov_type)
    return judge(result, model, sample_means(model, data))


def sizes_of(count, rows):
    """The largest cluster has three times the rows of the smallest."""
    return np.repeat(np.arange(count), (np.linspace(0.5, 1.5, count) * rows).astype(int))


def clustered(model, cluster, rng):
    data = draw(rng, model, cluster, 0.15, by_cluster=True)
    groups = {"groups": "cluster"}
    result = MODELS[model](f"y ~ {TERMS}", data).fit(cov_type="cluster", cov_kwds=groups)
    return judge(result, model, sample_means(model, data))


def two_ways(rng):
    """Each of 40 firms in each of 30 years. Both share x and the outcome's noise."""
    firm, year = np.divmod(np.arange(1200), 30)
    data = draw(rng, "logit", firm, 0.15).assign(year=year)
    x, noise = (
        (shared_normal(rng, firm, 0.3) + shared_normal(rng, year, 0.3)) / 2**0.5 for _ in range(2)
    )
    data["x"], data["y"] = x, ndtr(noise) < chances("logit", x, data.treated.to_numpy())[:, 1]
    fit = fastlogit.logit(f"y ~ {TERMS}", data).fit
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The two-way covariance had negative")
        result = fit(cov_type="cluster", cov_kwds={"groups": ["cluster", "year"]})
    return judge(result, "logit", sample_means("logit", data))


def counts(cov_type, rng):
    """Events in 1 to 20 trials. A row's trials count for it in the means."""
    data = draw(rng, "logit", np.arange(150), 0)
    data["n"] = rng.integers(1, 21, len(data))
    data["k"] = rng.binomial(data.n, chances("logit", data.x, data.treated.to_numpy())[:, 1])
    result = fastlogit.logit(f"k ~ {TERMS}", data, trials="n").fit(cov_type=cov_type)
    return judge(result, "logit", sample_means("logit", data.loc[data.index.repeat(data.n)]))


def survey(model, strata, rng):
    """Two units in each stratum. Effects are judged against the population's."""
    data = draw(rng, model, sizes_of(2 * strata, 600 // strata), 0.15)
    data["stratum"], data["weight"] = data.cluster // 2, rng.uniform(1, 3, len(data))
    fit = MODELS[model](f"y ~ {TERMS}", data, sampling_weights="weight").fit
    result = fit(cov_type="survey", cov_kwds={"strata": "stratum", "psu": "cluster"})
    return judge(result, model, population_means(model))


def judge_slopes(result, has_ratios=True):
    found = {
        "slope": covers(result.conf_int().loc["x"], SLOPE),
        "treatment": covers(result.conf_int().loc["treated"], EFFECT),
        "joint test": rejects(result.wald_test(", ".join(NOISE)).pvalue),
    }
    return found | {"term test": rejects(result.anova("lr" if has_ratios else "wald").p_value["g"])}


def firth(rng):
    data = draw(rng, "logit", np.arange(80), 0)
    return judge_slopes(fastlogit.logit(f"y ~ {TERMS}", data).fit(method="firth"))


def panel(model, length, cov_type, rng):
    """Each person's effect is correlated with x, and a second factor's levels are the periods."""
    person = np.repeat(np.arange(2400 // length), length)
    data = draw(rng, "logit", person, 0.3).assign(period=np.arange(len(person)) % length)
    effects = data.x.groupby(person).transform("mean") + rng.normal(size=len(person))[person] / 2
    effects += np.sin(data.period) / 3 * (model == "two factors")
    data["y"] = SLOPE * data.x + EFFECT * data.treated + effects > rng.logistic(size=len(data))
    if model == "clogit":
        fit = fastlogit.clogit(f"y ~ {TERMS}", data, groups="cluster").fit
    else:
        factors = "cluster" + " + period" * (model == "two factors")
        fit = fastlogit.logit(f"y ~ {TERMS} | {factors}", data).fit
    groups = {"groups": "cluster"} if cov_type == "cluster" else None
    return judge_slopes(fit(cov_type=cov_type, cov_kwds=groups), has_ratios=groups is None)


STUDIES = {"Firth, 80 rows": firth}
for name in MODELS:
    for errors in ("nonrobust", "HC1"):
        STUDIES[f"{name}, {errors}"] = partial(independent, name, errors)
    for number in (12, 20, 60):
        sizes = sizes_of(number, 1200 // number)
        STUDIES[f"{name}, {number} clusters"] = partial(clustered, name, sizes)
    for number in (15, 50):
        STUDIES[f"{name}, survey of {number} strata"] = partial(survey, name, number)
for errors in ("HC2", "HC3"):
    STUDIES[f"logit, {errors}"] = partial(independent, "logit", errors)
for errors in ("nonrobust", "HC3"):
    STUDIES[f"logit of counts, {errors}"] = partial(counts, errors)
# The k-th cluster's size falls as a power of k. The largest has 22%, 11% and 7% of the rows.
for number, largest, power in [(50, 270, 1), (100, 150, 0.75), (200, 120, 0.7)]:
    sizes = np.repeat(np.arange(number), (largest / np.arange(1, number + 1) ** power).astype(int))
    STUDIES[f"logit, {number} unequal clusters"] = partial(clustered, "logit", sizes)
STUDIES["logit, clusters in two ways"] = two_ways
for name, lengths in {"clogit": [2], "one factor": [2, 8, 60], "two factors": [5, 8, 60]}.items():
    for number in lengths:
        STUDIES[f"{name}, groups of {number}"] = partial(panel, name, number, "nonrobust")
    STUDIES[f"{name}, groups of {lengths[0]}, clustered"] = partial(
        panel, name, lengths[0], "cluster"
    )


def rates(name, samples, seed=0):
    """The share of samples in which each interval covered, and each test rejected."""
    draws = (STUDIES[name](np.random.default_rng([seed, at])) for at in range(samples))
    return pd.DataFrame(draws).mean()


def is_fault(found, samples):
    """Outside 92% to 98%, or above 8%, by more than two of the simulation's standard errors."""
    slack = 2 * (0.08 * 0.92 / samples) ** 0.5
    is_test = found.index.str.endswith("test")
    return (found.where(is_test, 1 - found) > 0.08 + slack) | (
        ~is_test & (found > 0.98 + slack / 2)
    )
