import os
import subprocess
import sys
import textwrap

import pytest

os.environ["MPLBACKEND"] = "Agg"
# Test processes run side by side, and BLAS threads would fight over the cores.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture
def run_python():
    """Runs code in a fresh interpreter, and returns what it printed."""

    def run(code, **environment):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
