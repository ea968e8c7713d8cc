"""A process for each trial, so that a crash or a hang is a finding like any other."""

from __future__ import annotations

import multiprocessing
import threading
from multiprocessing.connection import Connection
from typing import Any

CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
# Starting a process reads the others' exit codes, and two threads must not read the same one.
_EXIT_CODES = threading.Lock()


def _send_trial(seed: int, against: str | None, pipe: Connection) -> None:
    from search.trial import trial

    for finding in trial(seed, against):
        pipe.send(finding)


def run_apart(seed: int, against: str | None, seconds: float) -> dict[str, Any]:
    """A trial's findings. A process that dies or hangs has sent those up to that point."""
    context = multiprocessing.get_context("forkserver" if CAN_FORK else "spawn")
    ours, theirs = context.Pipe(duplex=False)
    if CAN_FORK:
        context.set_forkserver_preload([f"{__package__}.trial"])
    process = context.Process(target=_send_trial, args=(seed, against, theirs))
    with _EXIT_CODES:
        process.start()
    theirs.close()
    findings: dict[str, Any] = {"seed": seed}
    try:
        while ours.poll(seconds):
            findings |= ours.recv()
        process.kill()
        findings["fault"] = "timeout"
    except (EOFError, BrokenPipeError):
        with _EXIT_CODES:
            process.join()
            if process.exitcode:
                findings |= {"fault": "crash", "exit code": process.exitcode}
    return findings
