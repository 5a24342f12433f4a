"""The warm process that forks a worker for each run (Linux only).

Its workers inherit its memory, so it is never given a key or a submission: only the names of modules to import, and
the far end of each worker's channel.
"""

import contextlib
import gc
import json
import os
import signal
import socket
import sys
from typing import TYPE_CHECKING, NoReturn

from grader.files import remove_tree
from grader.sandbox import worker
from grader.sandbox.shell import Shell

if TYPE_CHECKING:
    from grader.sandbox.confine import Confinement


def main() -> None:
    settings = json.loads(sys.argv[1])
    control = socket.socket(fileno=settings["control"])
    shell = worker.warm_up(settings["modules"])
    confinement = None
    if settings["confined"] or settings["user"] is not None:
        from grader.sandbox.confine import Confinement

        confinement = Confinement(settings["secret"], settings["readable"], settings["user"])
    worker.silence()
    gc.freeze()  # or each worker's first collection would copy every page
    workers = set()
    try:
        while True:
            message, channels, _, _ = socket.recv_fds(control, 32, 1)
            if channels:
                if (pid := os.fork()) == 0:
                    control.close()
                    _work(shell, socket.socket(fileno=channels[0]), confinement)
                os.close(channels[0])
                workers.add(pid)
                control.send(str(pid).encode())
            elif message:
                # A worker is reaped only when the grader has done with it, so its pid cannot pass to another process.
                workers.remove(int(message))
                os.waitpid(int(message), 0)
            else:
                break
    finally:  # the grader has ended, or was killed
        for pid in workers:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
        remove_tree(settings["scratch"])
        os._exit(0)


def _work(shell: Shell, channel: socket.socket, confinement: "Confinement | None") -> NoReturn:
    try:
        os.setsid()
        requests, replies = channel.makefile("rb"), channel.makefile("wb")
        setup = json.loads(requests.readline())
        listeners = confinement.enter(setup["folder"]) if confinement else []
        socket.send_fds(channel, [b"ready"], listeners)
        for listener in listeners:
            os.close(listener)
        worker.serve(shell, setup, requests, replies)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
