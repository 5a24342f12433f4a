"""The process that runs a submission's cells. `python -m grader.sandbox.worker MODULE...` starts one without a fork."""

import contextlib
import importlib
import json
import os
import random
import sys
import tempfile
from typing import IO, Any

import numpy as np
import psutil

from grader.sandbox.limits import MB, Limits
from grader.sandbox.messages import Step, send
from grader.sandbox.shell import Shell


def warm_up(modules: list[str]) -> Shell:
    """Import the assignment's libraries, and pay the costs of their first use."""
    shell = Shell.start()
    for module in modules:
        # Some are no modules (`from a import b`) or are not installed, and the cell that imports them will say so.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        layer = torch.nn.Linear(2, 1)
        layer(torch.ones(2)).backward()
        torch.optim.Adam(layer.parameters()).step()
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.plot([0, 1])
        pyplot.savefig(os.devnull, format="png")
        pyplot.close()
    shell.capture()
    shell.run_step(Step("import numpy.random as _\ndel _\n0", 0, own=True), 0, lambda number: None)
    return shell


def serve(shell: Shell, setup: dict[str, Any], requests: IO[bytes], replies: IO[bytes]) -> None:
    """Run cells until the grader closes the channel."""
    limits, pid = Limits(**setup["limits"]), os.getpid()
    _settle_in(setup["folder"], limits)
    shell.pictures = setup["shown"]
    for line in requests:
        fields = json.loads(line)
        step = Step(**{**fields, "skip": tuple(fields["skip"])})
        room = limits.output_characters if setup["shown"] else 0
        outcome = shell.run_step(step, room, lambda number: send(replies, number))
        if os.getpid() != pid:
            return  # the cell forked, and only one process may answer
        send(replies, outcome)


def _settle_in(folder: str, limits: Limits) -> None:
    os.chdir(folder)
    sys.path.insert(0, "")
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = folder
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 (students' code may use the global generator)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)
    if sys.platform == "linux":
        import resource

        memory = psutil.Process().memory_info().vms + int(limits.memory_mb * MB)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        # Past the disk limit, so that the watchdog sees the breach and blames the right cell.
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(2 * limits.disk_mb * MB),) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def silence() -> None:
    """Give `input()` an end of file at once, and drop what compiled code prints."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nothing, stream)
    os.close(nothing)


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    silence()
    shell = warm_up(sys.argv[1:])
    setup = json.loads(requests.readline())
    send(replies, "ready")
    serve(shell, setup, requests, replies)
    os._exit(0)


if __name__ == "__main__":
    main()
