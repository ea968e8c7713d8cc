import sys

import pytest

from fastlogit import (
    LogisticRegression,
    LogisticRegressionCV,
    OnlineLogisticRegression,
    logistic_path,
)
from reference import make_data

X, y = make_data()
FITS = {
    "fit": (lambda verbose: LogisticRegression(verbose=verbose).fit(X, y), "iterations"),
    "chunks": (
        lambda verbose: LogisticRegression(verbose=verbose).fit_chunks(lambda: [(X, y)]),
        "iterations",
    ),
    "path": (lambda verbose: logistic_path(X, y, Cs=7, verbose=verbose), "7/7"),
    "cv": (lambda verbose: LogisticRegressionCV(verbose=verbose).fit(X, y), "50/50"),
    "online": (lambda verbose: OnlineLogisticRegression(verbose=verbose).fit(X, y), "epochs"),
}


@pytest.mark.parametrize("name", FITS)
def test_silence_a_bar_and_lines(name, capsys):
    fit, in_bar = FITS[name]
    fit(0)
    assert capsys.readouterr() == ("", "")
    fit(1)
    assert in_bar in capsys.readouterr().err
    fit(2)
    assert "objective" in capsys.readouterr().out


def test_a_line_for_each_iteration(capsys):
    model = LogisticRegression(verbose=2, C=3).fit(X, y)
    printed = [float(line.split()[3]) for line in capsys.readouterr().out.splitlines()]
    assert printed == pytest.approx(model.fit_report_.history[1:])


def test_a_missing_extra_is_named(monkeypatch, run_python):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match=r"pip install tqdm.*\[progress\]"):
        LogisticRegression(verbose=1).fit(X, y)
    printed = run_python("""
        import sys
        sys.modules.update(matplotlib=None, formulaic=None)
        import fastlogit
        for use in (lambda: fastlogit.plot, lambda: fastlogit.logit("y ~ x", {})):
            try:
                use()
            except ImportError as error:
                print(error)
    """)
    assert "pip install matplotlib" in printed
    assert "pip install formulaic" in printed
