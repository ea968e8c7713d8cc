"""Writes api.md from the docstrings: `python docs/make_api.py`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpydoc.docscrape import NumpyDocString

import fastlogit
import fastlogit.plot

SECTIONS = {
    "Estimators": "LogisticRegression LogisticRegressionCV OnlineLogisticRegression FitReport load",
    "Paths": "logistic_path LogisticPath",
    "Inference": "Logit MNLogit logit mnlogit add_constant LogitResults MNLogitResults compare",
    "Panels, matched sets and grades": "FixedEffectsLogit ConditionalLogit OrderedLogit clogit "
    "ologit FixedEffectsLogitResults ConditionalLogitResults OrderedLogitResults",
    "Functions": "sigmoid log_loss log_loss_gradient show_config",
    "Warnings": "SeparationWarning CollinearityWarning",
}


def signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def body(thing: Any) -> Iterator[str]:
    doc = NumpyDocString(inspect.getdoc(thing))
    yield from ("\n".join(doc[part]) for part in ("Summary", "Extended Summary") if doc[part])
    for section in ("Parameters", "Attributes"):
        rows = [f"| `{row.name}` | {row.type} | {' '.join(row.desc)} |" for row in doc[section]]
        if rows:
            yield "\n".join([f"| {section[:-1]} | Type | |", "|---|---|---|", *rows])


def members(owner: type, shown: set[Any]) -> Iterator[str]:
    """Our own public methods and properties, each under the first class that has it."""
    properties, inherited = [], []
    for name, member in inspect.getmembers(owner):
        function = member.fget if isinstance(member, property) else member
        ours = inspect.isfunction(function) and function.__module__.startswith("fastlogit")
        if name.startswith(("_", "set_")) or not ours:
            continue
        if function in shown:
            inherited.append(f"`{name}`")
        elif isinstance(member, property):
            properties.append(f"| `{name}` | {inspect.getdoc(member)} |")
        else:
            yield f"**`.{name}{signature(member)}`**"
            yield from body(member)
        shown.add(function)
    if properties:
        yield "\n".join(["| Property | |", "|---|---|", *properties])
    if inherited:
        yield f"As above: {', '.join(inherited)}."


def reference() -> str:
    sections = {
        title: {name: getattr(fastlogit, name) for name in names.split()}
        for title, names in SECTIONS.items()
    }
    assert sorted(name for section in sections.values() for name in section) == sorted(
        fastlogit.__all__
    )
    sections["Plots"] = {
        f"plot.{name}": getattr(fastlogit.plot, name) for name in fastlogit.plot.__all__
    }
    parts, shown = (
        ["# API reference", "Made from the docstrings by `python docs/make_api.py`."],
        set(),
    )
    for title, section in sections.items():
        parts.append(f"## {title}")
        for name, thing in section.items():
            parts.append(f"### `{name}`")
            if inspect.isfunction(thing) or name.endswith(("Regression", "CV", "Logit")):
                parts.append(f"`{name}{signature(thing)}`")
            parts += body(thing)
            parts += members(thing, shown) if inspect.isclass(thing) else []
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference())
