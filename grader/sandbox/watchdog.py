"""Watch one worker from outside, and kill it when it passes a limit."""

import contextlib
import os
import select
import struct
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from grader.sandbox.launch import Worker
from grader.sandbox.limits import MB, Limits

INTERVAL = 0.05
WALL_CLOCK_FACTOR = 30  # the backstop, for a worker that is neither running nor asleep
NOTIF_RECV, NOTIF_SEND, NOTIF_CONTINUE = 0xC0502100, 0xC0182101, 1  # from linux/seccomp.h


class Watchdog:
    """`reason` says why it killed the worker, once it has."""

    def __init__(self, worker: Worker, folder: Path, limits: Limits) -> None:
        self.reason = ""
        self._worker, self._folder, self._limits = worker, folder, limits
        self._disk_at_start = _bytes_in(folder)
        self._memory_at_start = worker.process.memory_info().rss
        self._has_children = worker.listener is None  # without a listener, they could start unseen
        self._tasks = 1
        self._lock, self._done = threading.Lock(), threading.Event()
        self._seconds: float | None = None
        self._cpu = self._used = self._watched = self._started = self._looked = 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def begin(self, seconds: float) -> None:
        with self._lock:
            self._seconds, self._used, self._watched = seconds, 0.0, 0.0
            self._started = self._looked = time.monotonic()

    def end(self) -> float:
        """Stop the clock, and return the seconds that the cell used."""
        with self._lock:
            if time.monotonic() - self._started > INTERVAL / 5:
                self._look()
            self._seconds = None
            return self._used

    def stop(self) -> None:
        """Kill the worker and all that it started."""
        with self._lock:
            self._done.set()
            self._worker.kill()

    def _watch(self) -> None:
        listener, next_look = self._worker.listener, time.monotonic() + INTERVAL
        while not self._done.is_set():
            if listener is None:
                self._done.wait(INTERVAL)
            else:
                self._answer_requests(listener)
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + INTERVAL
                with self._lock:
                    if self._seconds is not None and not self._done.is_set():
                        self._look()
        if listener is not None:
            os.close(listener)

    def _answer_requests(self, listener: int) -> None:
        """The kernel holds each `fork` or new thread of the worker's until it is allowed here."""
        assert sys.platform == "linux"
        import fcntl

        poll = select.poll()
        poll.register(listener, select.POLLIN)
        for _, event in poll.poll(INTERVAL * 1000):
            if not event & select.POLLIN:
                self._done.wait(INTERVAL)
                continue
            with self._lock, contextlib.suppress(OSError):  # the asker may have died meanwhile
                request = bytearray(80)
                fcntl.ioctl(listener, NOTIF_RECV, request)
                self._has_children = True
                self._tasks += 1
                # Counting is slow, so it waits until there may be too many.
                if self._tasks > self._limits.tasks:
                    self._count(self._family())
                if not self._done.is_set() and not self.reason:
                    fcntl.ioctl(listener, NOTIF_SEND, bytes(request[:8]) + struct.pack("qiI", 0, 0, NOTIF_CONTINUE))

    def _look(self) -> None:
        assert self._seconds is not None
        family, now = self._family(), time.monotonic()
        cpu, memory, awake = 0.0, -self._memory_at_start, False
        for process in family:
            with contextlib.suppress(psutil.Error), process.oneshot():
                if process is self._worker.process and process.status() == psutil.STATUS_ZOMBIE:
                    self._worker.kill()  # what it started may be holding the channel open
                cpu += sum(process.cpu_times()[:4])
                awake |= process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
                # Forked processes share pages, which only the slower measure counts once.
                memory += process.memory_info().rss if process is family[0] else process.memory_full_info().uss
        # A busy machine makes a worker wait while it is awake. That is not the student's doing, but sleep is.
        # A long gap means that the grader itself was held up or suspended, and the worker may have waited for it.
        gap = min(now - self._looked, 2 * INTERVAL)
        self._used += max(cpu - self._cpu, 0.0 if awake else gap)
        self._watched += gap
        self._cpu, self._looked = cpu, now
        if self._used > self._seconds or self._watched > self._seconds * WALL_CLOCK_FACTOR + 5:
            self._kill(f"ran for more than {round(self._seconds, 1):g} s")
        elif memory > self._limits.memory_mb * MB:
            self._kill(out_of_memory(self._limits))
        elif _bytes_in(self._folder) + sum(_deleted_bytes(family)) - self._disk_at_start > self._limits.disk_mb * MB:
            self._kill(f"wrote more than {self._limits.disk_mb:g} MB of files")
        elif self._worker.listener is None:
            self._count(family)

    def _count(self, family: list[psutil.Process]) -> None:
        self._tasks = 0
        for process in family:
            with contextlib.suppress(psutil.Error):
                self._tasks += process.num_threads()
        if self._tasks >= self._limits.tasks:
            self._kill(f"started {self._limits.tasks} processes or threads")

    def _family(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            if self._has_children:
                return [self._worker.process, *self._worker.process.children(recursive=True)]
        return [self._worker.process]

    def _kill(self, reason: str) -> None:
        self.reason = self.reason or reason
        self._worker.kill()


def out_of_memory(limits: Limits) -> str:
    return f"needed more than {limits.memory_mb:g} MB of memory"


def _bytes_in(folder: Path) -> float:
    """Each entry counts as a block at least, so that empty files fill the limit too."""
    total, todo = 0, [str(folder)]
    while todo:
        try:
            with os.scandir(todo.pop()) as entries:
                for entry in entries:
                    total += max(entry.stat(follow_symlinks=False).st_size, 16_384)
                    if entry.is_dir(follow_symlinks=False):
                        todo.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return float("inf")  # a folder made unreadable, or too deep to name, could hide any amount
    return total


def _deleted_bytes(family: list[psutil.Process]) -> Iterator[int]:
    """The sizes of files that are open and have no name, as temporary files are."""
    for process in family if sys.platform == "linux" else ():
        with contextlib.suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            yield from (status.st_size for status in (entry.stat() for entry in descriptors) if status.st_nlink == 0)
