"""The examples and the manual's code run, and the API reference is whole."""

import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import fastlogit

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]
PRINTED = {
    "demo": "converged",
    "1_breast_cancer": "no penalty: train 1.000",
    "2_wine": "of 39 coefficients",
    "3_credit_default": "probability that default is 'Yes'",
    "4_least_squares": r"(?s)logistic at (\S+)\n.*logistic at \1",
    "5_solvers": r"lbfgs .* within \de-(09|1\d)",
    "6_text_and_chunks": r"chunks (\S+), in memory \1",
    "8_clinical_paper": r"(?s)race: white +96 +reference.*corrected",
    "7_credit_risk": r"(?s)Job\[fixed\].*everyone earns -\d+.*threshold 0.17 .* earns \d+",
}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: plt.savefig("shown.png"))
    yield
    plt.close("all")


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(PRINTED[script.stem], capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_code_blocks(page, run_python):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    assert code
    if page.name != "serving.md":
        return exec(compile(code, page.name, "exec"), {})
    if not all(map(find_spec, ("shap", "skops", "mlflow"))):
        pytest.skip("needs the extra test-serving")
    pytest.importorskip("skl2onnx", exc_type=ImportError)  # it lags scikit-learn
    run_python(code)  # apart, as MLflow patches scikit-learn


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^::: fastlogit\.(.+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    public = [*fastlogit.__all__, *(f"plot.{name}" for name in fastlogit.plot.__all__)]
    assert sorted(listed) == sorted(public)
