import io
import pickle
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastlogit
from fastlogit._export.storage import FORMAT
from stored import formulas
from stored.make import models, outputs, table

FOLDER = Path(__file__).parents[1] / "stored"


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.startswith("numpy") or (module == "fastlogit" and name in fastlogit.__all__)
        return super().find_class(module, name)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_models_of_every_format_open_whole(number):
    content = pickle.loads((FOLDER / f"format-{number}.pickle").read_bytes())
    assert len(content["models"]) >= 9
    check_stored(content)


def test_kinds_that_came_later_open_whole():
    files = list(FOLDER.glob("format-*-*.pickle"))
    assert files
    for file in files:
        check_stored(pickle.loads(file.read_bytes()))


def check_stored(content):
    for name, blob in content["models"].items():
        model = pickle.loads(blob)
        for found, expected in zip(
            outputs(name, model, pd.DataFrame(content["new"])),
            content["expected"][name],
            strict=True,
        ):
            assert_allclose(found, expected, rtol=1e-10)
        if hasattr(model, "bse"):
            assert "Regression Results" in str(model.summary())


def test_format_1_gets_the_parameters_for_tables():
    stored = pickle.loads((FOLDER / "format-1.pickle").read_bytes())["models"]
    data = table(200)
    for name in ("binary", "cv", "online"):
        model = pickle.loads(stored[name])
        assert model.get_params().keys() == type(model)().get_params().keys()
        assert list(model.coef_table().index) == list(model.coef_names_) == ["a", "b"]
        assert list(model.fit(data[["a", "g"]], data["two"]).coef_names_)[-1] == "g[w]"


@pytest.mark.parametrize("terms", formulas.TERMS)
def test_formulas_of_the_first_release_predict_as_they_did(terms):
    blob, new, expected = pickle.loads(formulas.FILE.read_bytes())[terms]
    assert_allclose(formulas.predict(blob, new), expected, rtol=1e-12)


def test_effects_say_that_the_first_release_stored_too_little():
    blob, new, _ = pickle.loads(formulas.FILE.read_bytes())["x:flag"]
    with pytest.raises(ValueError, match="stored without all that effects need"):
        pickle.loads(blob).avg_slopes(newdata=new)


def test_pickles_hold_plain_state_and_no_rows():
    for model in models(5000).values():
        blob = pickle.dumps(model)
        assert type(PublicOnly(io.BytesIO(blob)).load()) is type(model)
        assert len(blob) < 4000  # less than a byte for each row


@pytest.mark.parametrize("dtype", [object, "category", "string"])
@pytest.mark.parametrize(
    "term",
    [
        "I(g == g.mode()[0])",
        "C(g, levels=g.unique())",
        "C(g, Treatment(g.value_counts().index[1]))",
        "I(a > a.quantile([0.1, 0.9])[0.9])",
    ],
)
def test_a_formulas_summaries_are_stored_as_plain_values(term, dtype):
    data = table(200).astype({"g": dtype})
    result = fastlogit.logit(f"two ~ {term}", data).fit()
    stored = PublicOnly(io.BytesIO(pickle.dumps(result))).load()
    assert_allclose(stored.predict(data[7:8]), result.predict()[7:8])


def test_a_stored_result_says_what_needs_rows():
    result = pickle.loads(pickle.dumps(models()["logit"]))
    with pytest.raises(ValueError, match="does not hold"):
        result.get_margeff()


def test_a_later_format_is_refused():
    state = {**fastlogit.LogisticRegression().__getstate__(), "format": FORMAT + 1}
    with pytest.raises(ValueError, match="Upgrade fastlogit"):
        fastlogit.LogisticRegression().__setstate__(state)
