"""A term keeps the table's rows, so that no value is paired with the wrong one."""

from enum import Enum
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlogit import logit

RATES = pd.DataFrame({"k": [0, 1, 2], "v": [5.0, 1, 2]})
OTHERS = pd.DataFrame({"x": np.arange(600.0)})
UNPAIRED = "sorts, filters, merges or renumbers the rows"
OTHER_LABELS = [
    lambda one: one.sort_values("x"),
    lambda one: one.drop(590),
    lambda one: one.set_axis(one.index + 1000),
]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    y = (x + rng.logistic(size=600) > 0) * 1
    return pd.DataFrame({"x": x, "z": z, "k": np.arange(600) % 3, "y": y, "id": range(600)})


def flag(z):
    return pd.Series(np.where(z > -1, 1, 0))


def is_yes(answer):
    return pd.Series([int(one.lower() == "yes") for one in answer])


def rate(k):
    return k.to_frame("k").merge(RATES, on="k")["v"]


@pytest.mark.parametrize(
    "code", ["pd.Series(np.where(k > 0, x, 0))", "pd.DataFrame(np.c_[x * (k > 0)])"]
)
def test_a_fresh_index_does_not_shift_the_rows_after_a_gap(data, code):
    result = logit(f"y ~ {code}", data).fit()
    found = result.predict({"x": [1, None, 2, 3, 4], "k": [1, 1, 1, 0, 2]})
    constant, slope = result.params
    assert_allclose(found, expit(constant + slope * np.array([1, np.nan, 2, 0, 4])))


@pytest.mark.parametrize(
    ("formula", "right"),
    [
        ("I(pd.Series(np.where(y, 1, 0)){}) ~ x", "y ~ x"),
        ("y ~ I(pd.Series(np.array(x)){})", "y ~ x"),
        ("I(y * flag(z){}) ~ x", "I(y * (z > -1)) ~ x"),
        ("I((y > 0) | (flag(z){} == 0)) ~ x", "I((y > 0) | (z <= -1)) ~ x"),
        ("I(y.where(flag(z){} > 0, 0)) ~ x", "I(y * (z > -1)) ~ x"),
        ("y ~ I(x.shift(1).fillna(0) * flag(z){})", "y ~ I(x.shift(1).fillna(0) * (z > -1))"),
    ],
)
@pytest.mark.parametrize("rows", OTHER_LABELS)
def test_a_fresh_index_is_not_aligned_with_the_tables(data, formula, right, rows):
    with pytest.raises(ValueError, match=UNPAIRED):
        logit(formula.format(""), rows(data))
    expected = logit(right, rows(data)).fit().params
    assert_allclose(logit(formula.format(".to_numpy()"), rows(data)).fit().params, expected)
    plain = rows(data).reset_index(drop=True)
    assert_allclose(logit(formula.format(""), plain).fit().params, expected)


def test_nor_with_the_rows_that_a_subset_or_gaps_leave(data):
    with pytest.raises(ValueError, match=UNPAIRED):
        logit("I(y * flag(z)) ~ x", data, subset=data.id % 2 == 0)
    data["answer"] = data.y.map({0: "No", 1: "Yes"}).mask(data.id % 50 == 3)
    with pytest.raises(ValueError, match=UNPAIRED):
        logit("I(is_yes(answer) * (z > -1)) ~ x", data)


@pytest.mark.parametrize("ids", [np.delete(np.arange(600), 7), np.r_[7, :600]])
@pytest.mark.parametrize("rows", [lambda one: one, *OTHER_LABELS[::2]])
def test_a_merge_that_loses_or_repeats_a_row_does_not_shift_the_outcomes(data, ids, rows):
    events = data.loc[ids, ["id", "y"]]

    def event(id):
        return id.to_frame("id").merge(events, on="id")["y"]

    with pytest.raises(ValueError, match=UNPAIRED):
        logit("event(id) ~ x", rows(data))


@pytest.mark.parametrize("code", ["pd.merge(k, RATES).v", "rate(k)"])
def test_a_merge_that_loses_a_new_row_does_not_shift_the_others(data, code):
    result = logit(f"y ~ I({code})", data).fit()
    constant, slope = result.params
    found = result.predict({"k": [2, 0]})
    assert_allclose(found, expit(constant + slope * np.array([2, 5])))
    with pytest.raises(ValueError, match=UNPAIRED):
        result.predict({"k": [2, 7, 1, 0, 0]})


def group_mean(x, k):
    return x.groupby(k).rolling(3).mean().droplevel(0)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(x.sort_index().shift(1))",
        "y ~ I(x.reindex(range(700)).shift(1))",
        "y ~ I(x[id < 500].groupby(k).diff())",
        "y ~ np.log(x[x > 0])",
        "y ~ poly(x.sort_values(), 2)",
        "y ~ poly(x=x.sort_values(), degree=2)",
        "y ~ I(pd.Series(x.values).shift(1))",
        "y ~ I(RATES.v[k])",
        "I(group_mean(x, k) > 0) ~ z",
        "np.where(group_mean(x, k) > 0, 1, 0) ~ z",
        "I(y * flag(z)) ~ x",
        "y ~ I(x > x[flag(z) > 0].median())",
    ],
)
@pytest.mark.parametrize("labels", [np.arange(600)[::-1], np.arange(600.0)[::-1]])
def test_a_step_that_changes_the_rows_is_refused(data, formula, labels):
    with pytest.raises(ValueError, match=UNPAIRED):
        logit(formula, data.set_axis(labels))


@pytest.mark.parametrize(
    "code",
    [
        "x > z.dropna().median()",
        "x - np.median(x[x > 0])",
        "x.clip(*x.quantile([0.1, 0.9]))",
        "x > x.quantile([0.1, 0.9]).iloc[1]",
        "RATES.v[k].to_numpy()",
        "np.array(RATES.v[k])",
        "x / np.log(RATES.v[k] + 1).values",
        "k.map(RATES['v'])",
        "x * RATES['v'].max()",
        "x.clip(upper=OTHERS.x[OTHERS.x > 200].median() / 400)",
    ],
)
@pytest.mark.parametrize("rows", OTHER_LABELS)
def test_summaries_and_lookups_may_have_other_labels(data, code, rows):
    data = rows(data)
    right = logit("y ~ c", data.assign(c=eval(code, {**globals(), **data}))).fit()
    found = logit(f"y ~ I({code})", data).fit()
    assert_allclose(found.params, right.params)
    assert_allclose(found.predict(data[5:9]), right.predict()[5:9])


def test_code_may_drop_its_gaps_unless_a_summary_would_lose_rows(data):
    data["a"] = data.x.mask(data.id % 10 == 0)
    found = logit("y ~ np.exp(a.dropna())", data).fit()
    assert_allclose(found.params, logit("y ~ np.exp(a)", data).fit().params)
    with pytest.raises(ValueError, match=UNPAIRED):
        logit("y ~ I(a.dropna() * (z - z.mean()))", data)


@pytest.mark.parametrize(
    "outcome",
    [
        "I(pd.merge(id, people, on='id', how='left').died)",
        "died(id, people)",
        "I(people.set_index('id').died.reindex(id).values)",
        "I(id > people.id.describe()['50%'])",
    ],
)
def test_code_that_needs_the_other_rows_of_a_frame_from_outside_is_refused(data, outcome):
    def died(id, people):
        return id.to_frame().merge(people, how="left").died

    people = pd.DataFrame({"id": np.r_[600:700, :600], "died": np.r_[[0] * 100, data.y]})  # noqa: F841
    with pytest.raises(ValueError, match="'people' has another index"):
        logit(f"{outcome} ~ x", data)


@pytest.mark.parametrize(
    "code",
    [
        "whole.x",
        "whole.loc[:, 'x']",
        "whole[['x', 'z']].sum(axis=1)",
        "np.where(whole[name] > 0, 1, 0)",
        "is_high(whole[name])",
        "x > whole.x.median()",
        "x - np.mean(whole['x'])",
        "x - whole[whole.z < -1].z.mean()",
        "x / whole.groupby('k').x.diff().std()",
        "x - max(x.min(), whole.z.median())",
        "x - whole.z.quantile(x.gt(-99).mean() / 2)",
    ],
)
def test_values_from_outside_are_aligned_and_their_summaries_are_whole(data, code):
    def is_high(x):
        return np.where(x > 0, 1, 0)

    whole, name = data, "x"
    column = pd.Series(eval(code, {"np": np, "x": data.x, **locals()}), whole.index)
    data = whole[whole.z > -1][::-1]
    found = logit(f"y ~ I({code})", data).fit()
    assert_allclose(found.params, logit("y ~ c", data.assign(c=column)).fit().params)


@pytest.mark.parametrize("rows", [300, 900])
def test_a_series_that_is_pooled_with_the_table_is_whole(data, rows):
    test = pd.Series(np.linspace(0, 3, rows))
    for code in ("pd.concat([x, test]).median()", "np.percentile(np.r_[x, test], 60)"):
        column = data.x.clip(upper=eval(code, {**globals(), **data, "test": test}))
        found = logit(f"y ~ np.minimum(x, {code})", data).fit()
        assert_allclose(found.params, logit("y ~ c", data.assign(c=column)).fit().params)


def test_the_tables_own_gaps_are_not_blamed_on_an_outside_index(data):
    whole, data = data, data.assign(n=data.k.mask(data.id % 50 == 0))[:500]
    found = logit("y ~ I(n.astype(int) - whole.k.mean())", data).fit()
    right = logit("y ~ c", data.assign(c=data.n - whole.k.mean())).fit()
    assert_allclose(found.params, right.params)


@pytest.mark.parametrize(
    "code",
    [
        "np.where(x.isna(), x.round().mode(), x)",
        "z.round().isin(z.round().mode())",
        "k.isin([0, z.max().round()])",
        "k.isin(k[z > 1].mode())",
        "k.isin(k.mask(k == 0).value_counts().index[:1].tolist())",
        "np.digitize(x, x.quantile(np.arange(1, 400) / 400))",
        "x / x.quantile([0.25, 0.75]).diff().iloc[-1]",
        "x / np.diff(np.percentile(x, [25, 75]))[0]",
    ],
)
def test_quantiles_modes_and_distinct_values_are_remembered(data, code):
    right = logit("y ~ c", data.assign(c=eval(code, {**globals(), **data}))).fit()
    assert_allclose(logit(f"y ~ I({code})", data).fit().predict(data[5:9]), right.predict()[5:9])


@pytest.mark.parametrize("end", ["", ".tolist()"])
@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_distinct_texts_are_remembered(data, dtype, end):
    data["firm"] = (data.id // 3).map("firm {}".format).astype(dtype)
    result = logit(f"y ~ I(firm.isin(firm.unique()[:40]{end}))", data).fit()
    is_listed = data.firm.isin(data.firm.unique()[:40])
    assert_allclose(result.predict(data[is_listed][::-7]), data.y[is_listed].mean())
    assert_allclose(result.predict(data[~is_listed][::-7]), data.y[~is_listed].mean())


def test_an_outcome_that_lists_groups_is_refused_if_subset_would_change_it(data):
    data["firm"] = (data.id // 3).map("firm {}".format)
    formula = "I(firm.isin(firm[z > 1].unique())) ~ 1"
    assert_allclose(logit(formula, data).fit().predict(), (data.groupby("firm").z.max() > 1).mean())
    with pytest.raises(ValueError, match="subset"):
        logit(formula, data, subset=data.k == 0)


@pytest.mark.parametrize(
    "term",
    [
        "C(band, Treatment(band.value_counts().index[0]))",
        "C(np.digitize(z, z.quantile([0.2, 0.4, 0.8])))",
        "band.isin(band.cat.categories[2:]) + band.isin(band.cat.categories[::2]) + I(band == 'a')",
    ],
)
def test_a_few_new_rows_get_their_bands_rates(data, term):
    data["band"] = pd.qcut(data.z, [0, 0.2, 0.4, 0.8, 1], labels=[*"abcd"])
    result, rates = logit(f"y ~ {term}", data).fit(), data.groupby("band").y.transform("mean")
    for count in (1, 2, 3, 4):
        assert_allclose(result.predict(data[:count]), rates[:count])


@pytest.mark.parametrize("option", ["levels=k.dropna().unique()", "Treatment(k.cat.categories[1])"])
def test_distinct_values_need_no_frequencies(data, option):
    data = data.assign(n=data.id % 4).astype({"k": "category"})
    result = logit(f"y ~ C(k, {option})", data, freq_weights="n").fit()
    assert_allclose(
        result.predict(data[:3]), data.loc[data.id.repeat(data.n)].groupby("k").y.mean()
    )


@pytest.mark.parametrize(
    "outcome",
    [
        "z > z.median()",
        "pd.qcut(z, 2, labels=False)",
        "z > z.describe().iloc[5]",
        "z > z[k == 1].median()",
    ],
)
@pytest.mark.parametrize("scale", [1, 10**9])
def test_an_outcome_does_not_ignore_frequencies(data, outcome, scale):
    data["n"] = scale * (1 + 3 * (data.z > 0))
    with pytest.raises(ValueError, match="would ignore freq_weights"):
        logit(f"I({outcome}) ~ x", data, freq_weights="n")


@pytest.mark.parametrize("scale", [1, 10**9])
@pytest.mark.parametrize("code", ["k == k.max()", "z.groupby(id // 3).transform('max') > 1"])
def test_an_outcome_that_repeats_cannot_change_takes_frequencies(data, code, scale):
    data["n"] = scale * (1 + 3 * (data.z > 0))
    found = logit(f"I({code}) ~ 1", data, freq_weights="n").fit().predict()
    assert_allclose(found, np.average(eval(code, dict(data.items())), weights=data.n))


def test_a_panels_index_does_not_meet_that_of_its_summaries(data):
    ends = data.x.quantile([0.1, 0.9])
    right = logit("y ~ c", data.assign(c=data.x.clip(*ends))).fit()
    found = logit("y ~ I(x.clip(ends[0.1], ends[0.9]))", data.set_index(["k", "id"])).fit()
    assert_allclose(found.params, right.params)


def test_an_outcome_that_cannot_be_tried_on_repeated_rows_takes_no_frequencies(data):
    def is_high(z):
        return z > z[data.k.to_numpy() == 0].median()

    with pytest.raises(ValueError, match="would ignore freq_weights"):
        logit("I(is_high(z)) ~ x", data, freq_weights=1 + data.k)


@pytest.mark.parametrize(
    "code",
    [
        "data.groupby('k').z.transform('median')",
        "centred(data.z)",
        "centred(data, x)",
        "data.groupby('k').transform('max').z",
    ],
)
def test_a_larger_frame_is_not_cut_to_the_tables_rows_before_they_are_pooled(data, code):
    data["country"] = "US"

    def centred(values, limits=None):
        return values - values.mean() if limits is None else centred(values.z) > limits

    with pytest.raises(ValueError, match="has another index"):
        logit(f"I(x > {code}) ~ x", data[data.z > -0.5])


@pytest.mark.parametrize("outcome", ["whole['y']", "y.groupby(level=0).transform('max')"])
def test_an_outcome_may_go_by_labels_beside_frequencies(data, outcome):
    whole = data.set_index([data.id // 2, data.k])
    part = whole[:400]
    found = logit(f"I({outcome}) ~ 1", part, freq_weights=1 + part.k).fit().predict()
    right = eval(outcome, {"whole": whole, "y": part.y})[:400]
    assert_allclose(found, np.average(right, weights=1 + part.k))


def test_a_gap_among_the_levels_is_named(data):
    data["job"] = data.k.map({0: "cook", 1: "clerk", 2: "nurse"}).mask(data.id == 5)
    with pytest.raises(ValueError, match=r"levels= has a missing value in .*C\(job"):
        logit("y ~ C(job, levels=job.unique())", data)


def test_an_average_says_that_it_leaves_out_the_rows_without_a_weight(data):
    result = logit("y ~ x", data.assign(w=2.0), sampling_weights="w").fit()
    with pytest.warns(UserWarning, match="400 of newdata's 600 rows are left out"):
        found = result.avg_predictions(newdata=data.assign(w=data.k.map({0: 1.0})))
    assert_allclose(found.estimate, result.predict(data[::3]).mean())


def test_levels_in_their_order_of_appearance_keep_the_fits_order(data):
    data["job"] = data.k.map({0: "cook", 1: "clerk", 2: "nurse"})
    result = logit("y ~ C(job, Poly, levels=job.unique())", data).fit()
    rates = data.groupby("job").y.mean()
    for jobs in (rates.index, rates.index[::-1], rates.index[:1]):
        assert_allclose(result.predict({"job": list(jobs)}), rates[jobs])


@pytest.mark.parametrize(
    "code",
    [
        "k.map(y.groupby(k).mean())",
        "x - k.map(x.groupby(k).quantile(0.9))",
        "x - k.map(x.groupby(k).agg(lambda one: one.quantile(0.5)))",
        "k.isin(k[z > -9])",
        "np.isin(k, k[z > -9])",
        "(id // 3).isin((id // 3)[z > 0].unique())",
        "np.isin(id, np.unique(id[z > 2]))",
        "id.isin(id[z > 2].tolist())",
        "id.isin(k.unique())",
        "pd.Categorical(job).codes",
        "z + 1e-3 * (job == job.iloc[0])",
        "poly(pd.Categorical(job).codes, 1)",
        "k.isin(k[k.duplicated()].unique())",
        "k.isin(k.where(k.duplicated()).dropna().unique())",
        "k.isin(k[data.z > 2].unique())",
        "np.where(job == job.iloc[0], 'first', 'other')",
        "C(job, Poly, levels=[*dict.fromkeys(job)])",
        "job.astype('category').cat.codes",
        "C(job, Poly, levels=job.drop_duplicates().values)",
        "C(job, Poly, levels=pd.factorize(job)[1])",
        "np.searchsorted(np.sort(x.dropna()), x)",
        "x.isin(x.dropna().unique())",
    ],
)
def test_summaries_of_groups_and_nearly_all_the_rows_are_not_remembered(data, code):
    data.loc[3, "x"] = np.nan
    data["job"] = np.where((data.k == 1), "nurse", "clerk")
    with pytest.raises(ValueError, match="depends on the other rows"):
        logit(f"y ~ I({code})", data)


@pytest.mark.parametrize(
    "code",
    [
        "job == job.mode()[0]",
        "job.isin(job.mode())",
        "job.isin(job.value_counts().head(1).index.tolist())",
        "job.isin(counts.index[:1])",
        "job == settings['usual']",
        "job == settings.get('usual')",
        "job == options.usual",
        "job.isin(tuple([options.usual]))",
        "job.fillna(value=job.mode()[0]) == 'cook'",
        "np.isin(job, ['cook'], invert=True)",
        "job == job.mode().item()",
        "job.fillna(job.mode()[0]) == 'cook'",
        "np.isin(job, ['cook'])",
    ],
)
def test_a_respelt_level_equals_one_that_the_code_picks(data, code):
    data["job"] = np.where(data.k > 0, "cook", "clerk")
    counts = data.job.value_counts()  # noqa: F841
    settings = {"usual": "cook"}
    options = SimpleNamespace(**settings)  # noqa: F841
    found = logit(f"y ~ I({code})", data).fit().predict({"job": ["Clerk", "COOK "]})
    assert_allclose(found, data.groupby("job").y.mean())


def test_a_remembered_text_is_matched_beside_a_term_that_reads_letters(data):
    data["job"], settings = data.k.map({0: "cook", 1: "clerk", 2: "nurse"}), {"usual": "clerk"}
    result = logit("y ~ I(job == settings.get('usual')) + job.str.len()", data).fit()
    assert_allclose(result.predict({"job": "CLERK"}), data.y[data.job == settings["usual"]].mean())


def test_a_summary_of_distinct_values_does_not_count_empty_cells(data):
    with pytest.raises(ValueError, match="would ignore freq_weights"):
        logit("y ~ I(k - k.unique().mean())", data, freq_weights="k")


def test_a_respelt_key_finds_its_groups_summary_in_a_variable(data):
    data["job"] = data.k.map({0: "cook", 1: "clerk", 2: "nurse"})
    caps = data.groupby("job").x.quantile(0.9)
    result = logit("y ~ I(x.clip(upper=job.map(caps)))", data).fit()
    found = result.predict({"x": [9, 9], "job": ["cook", "Cook "]})
    assert_allclose(found, expit(result.params @ [1, caps["cook"]]))


@pytest.mark.parametrize(
    "code",
    [
        "x.fillna(x.round().mode())",
        "x.fillna(x.round().mode().astype(int)[:1])",
        "x.fillna(medians)",
        "x.add(medians, fill_value=0)",
        "x.where(x > 0, other=medians)",
        "x.fillna(medians.to_dict())",
        "x.fillna(x.round().mode()).values",
        "x.case_when([(x.isna(), medians)])",
        "pd.concat([x, z], axis=1).fillna(RATES)",
    ],
)
def test_a_series_of_summaries_does_not_fill_rows_by_their_position(data, code):
    medians = data.groupby("k").x.median()  # noqa: F841
    with pytest.raises(ValueError, match="pairs the rows by label"):
        logit(f"y ~ I({code})", data)


@pytest.mark.parametrize("term", ["np.where({}, 1, 0) + k", "poly(np.where({}, x, 0), 2)"])
def test_an_effect_has_no_value_where_a_comparison_meets_an_unseen_group(data, term):
    medians = data.groupby("k").x.median()  # noqa: F841
    result = logit(f"y ~ {term.format('x > k.map(medians)')}", data).fit()
    with pytest.warns(UserWarning, match="has no value"):
        found = result.avg_predictions({"k": [2, 7]})
    assert found.estimate.isna().tolist() == [False, True]


def test_an_average_says_that_it_leaves_out_the_rows_of_an_unseen_group(data):
    result = logit("y ~ I(x - k.map({0: 1, 1: 3, 2: 0}))", data).fit()
    new = data[:9].assign(k=[0, 1, 7] * 3)
    with pytest.warns(UserWarning, match="3 of newdata's 9 rows are left out"):
        found = result.avg_predictions(newdata=new)
    assert_allclose(found.estimate, result.predict(new[new.k < 7]).mean())


def test_a_longer_series_may_be_paired_with_the_table_in_a_summary(data):
    whole, data = data, data[data.z > -1]
    for code in ("(x - {}).mean()", "x[{} > 0].mean()"):
        found = logit(f"y ~ I(x - {code.format('whole.z')})", data).fit()
        assert_allclose(found.params, logit(f"y ~ I(x - {code.format('z')})", data).fit().params)
    counts = whole.k[data.index[50:]]  # noqa: F841
    with pytest.raises(ValueError, match="'counts' has another index"):
        logit("y ~ I(x - counts.astype(int).mean())", data)


def test_a_result_that_was_stored_before_steps_were_checked_aligns_them_by_label(data):
    result = logit("y ~ np.log(x[x > 0])", data.assign(x=data.x.abs())).fit()
    new = {"x": [2, -1, 3]}
    with pytest.raises(ValueError, match=UNPAIRED):
        result.predict(new)
    for learnt in result._encoding["learnt"].values():
        del learnt["keeps_rows"]
    constant, slope = result.params
    assert_allclose(result.predict(new), expit(constant + slope * np.log([2, np.nan, 3])))
    assert_allclose(result.predict({"x": [2, -1]}), expit(constant + slope * np.log([2, np.nan])))


@pytest.mark.parametrize("term", ["rate(k)", "I(pd.merge(k, RATES).v)"])
def test_but_its_merge_does_not_shift_them(data, term):
    result = logit(f"y ~ {term}", data).fit()
    for learnt in result._encoding["learnt"].values():
        del learnt["keeps_rows"]
    with pytest.raises(ValueError, match=UNPAIRED):
        result.predict({"k": [2, 7, 1]})


@pytest.mark.parametrize(
    "values", [[(1,), (1, 2), ()], [*map(frozenset, "abc")], [*Enum("Tag", "a b c")]]
)
def test_a_term_does_not_read_objects_as_their_text(data, values):
    data["tags"] = [values[k] for k in data.k]
    with pytest.raises(ValueError, match="holds objects such as"):
        logit("y ~ tags.str.len()", data)
    assert logit("y ~ tags", data).fit().llf == pytest.approx(logit("y ~ C(k)", data).fit().llf)


def test_a_group_fill_before_a_cut_off_is_refused_in_a_batch(data):
    def is_high(v, k):
        return v.fillna(v.groupby(k).transform(lambda one: one.mode()[0])) > 4

    result = logit("y ~ is_high(v, k)", data.assign(v=data.id % 10 * 1.0)).fit()
    with pytest.raises(ValueError, match="alone"):
        result.predict({"k": [0, 0, 0, 1, 1], "v": [7, 8, 1, None, 9]})
