"""Interrupts, threads, forks, and running out of memory."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from fastlogit import LogisticRegression, logistic_path
from fastlogit._threads import count_threads
from reference import make_data

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.mark.parametrize(
    "model",
    [
        "LogisticRegression(solver='gd', max_iter=10**12, penalty=None)",
        "LogisticRegressionCV(solver='gd', max_iter=10**12, Cs=[1e30])",
        "OnlineLogisticRegression(max_iter=10**12, tol=None)",
    ],
)
def test_ctrl_c_ends_an_endless_fit(run_python, model):
    printed = run_python(f"""
        import os, signal, threading
        import numpy as np
        from fastlogit import *

        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        noise = rng.standard_normal((20000, 20))
        X, y = noise[:, :1] + 1e-5 * noise, noise[:, 1] + rng.logistic(size=20000) > 0
        model = {model}
        threading.Timer(0.5, signal.raise_signal, (signal.SIGINT,)).start()
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            print("interrupted", hasattr(model, "coef_"))
            print(LogisticRegression().fit(X, y).fit_report_.converged)
    """)
    assert printed.split() == ["interrupted", "False", "True"]


def test_fits_from_several_threads():
    X, y = make_data(30_000, 30)

    def fit(C):
        return LogisticRegression(C=C, l1_ratio=C > 0.05, n_jobs=2).fit(X, y).coef_

    Cs = np.logspace(-3, 1, 12).tolist()
    with ThreadPoolExecutor(6) as pool:
        assert_array_equal(list(pool.map(fit, Cs)), [fit(C) for C in Cs])


@on_linux
def test_fits_after_fork(run_python):
    assert "[True, True]" in run_python("""
        import multiprocessing
        import numpy as np
        from fastlogit import LogisticRegression

        X = np.random.default_rng(0).standard_normal((50000, 20))
        def fit(_):
            return LogisticRegression(n_jobs=2).fit(X[:, 1:], X[:, 0] + X[:, 1] > 0).coef_
        before = fit(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print([bool((coef == before).all()) for coef in pool.map(fit, range(2))])
    """)


@on_linux
def test_the_default_thread_count(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (count_threads(None), count_threads(-1), count_threads(3)) == (1, 1, 3)
    monkeypatch.delenv("OMP_NUM_THREADS")
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed)})
        assert count_threads(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("limit", ["1", "1, user_api='openmp'", "{'openmp': 1}"])
def test_threadpoolctl_caps_the_default(run_python, limit):
    printed = run_python(f"""
        import fastlogit
        from threadpoolctl import threadpool_limits

        with threadpool_limits({limit}):
            fastlogit.show_config()
        fastlogit.show_config()
    """)
    counts = re.findall(r"threads: (\d+)", printed)
    assert counts == ["1", str(count_threads(None))]


@pytest.mark.parametrize(
    "call",
    [
        "LogisticRegression(n_jobs=1).fit(X, y)",
        "LogisticRegression(solver='gd', max_iter=10**9, tol=0, C=1e9).fit(twins, y)",
        "LogisticRegression().fit_chunks(lambda: [(X, y)])",
    ],
)
def test_python_exits_while_daemon_threads_fit(run_python, call):
    assert "leaving" in run_python(f"""
        import threading, time
        import numpy as np
        from fastlogit import LogisticRegression

        X = np.random.default_rng(0).standard_normal((3000, 30))
        y, twins = X[:, 0] + X[::-1, 1] > 0, X[:, :1] + 1e-5 * X
        def work():
            while True:
                {call}
        LogisticRegression().fit_chunks(lambda: [(X, y)])
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
        print("leaving")
    """)


@on_linux
@pytest.mark.parametrize(
    "model",
    [
        "LogisticRegression(solver='newton', n_jobs=2)",
        "LogisticRegressionCV(solver='newton', n_jobs=2)",
    ],
)
def test_running_out_of_memory(run_python, model):
    printed = run_python(f"""
        import resource
        import numpy as np
        from fastlogit import *

        X, y = np.random.default_rng(0).standard_normal((100, 8000)), np.arange(100) % 2
        LogisticRegressionCV().fit(X[:, :3], y)
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (200 << 20), -1))
        try:
            {model}.fit(X, y)
        except MemoryError:
            print("MemoryError", LogisticRegression().fit(X[:, :3], y).fit_report_.converged)
    """)
    assert printed.split() == ["MemoryError", "True"]


def test_work_past_the_limits_is_refused():
    with pytest.raises(ValueError, match=r"5000 classes in 5000 rows\. Is it an id"):
        LogisticRegression().fit(np.ones((5000, 2)), np.arange(5000))
    with pytest.raises(ValueError, match="Use fit_chunks"):
        LogisticRegression().fit(np.ones((10**6, 1)), np.arange(10**6) % 5000)
    with pytest.raises(ValueError, match="limited to 8192 coefficients"):
        LogisticRegression(solver="newton").fit(*make_data(10, 9000))
    with pytest.raises(ValueError, match="limit of 2147483648 coefficients"):
        logistic_path(sp.eye_array(4, 10**6), [0, 1, 0, 1], Cs=5000)
    with pytest.raises(ValueError, match="columns, and the limit is"):
        LogisticRegression().fit(sp.csr_array((4, 2**40)), [0, 1, 0, 1])


def test_importing_loads_no_heavy_library(run_python):
    assert (
        run_python(
            "import sys, fastlogit; print({'sklearn', 'scipy', 'pandas'} & set(sys.modules))"
        ).strip()
        == "set()"
    )
