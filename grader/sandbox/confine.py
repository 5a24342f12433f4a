"""Have the Linux kernel confine a worker: Landlock for files and signals, seccomp for all else."""

import ctypes
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from py_landlock import AccessFs, Landlock, LandlockError, get_abi_version

from grader.sandbox import syscalls

SYSTEM = (
    "/bin /lib /lib64 /usr/bin /usr/include /usr/lib /usr/lib64 /usr/libexec /usr/local/bin /usr/local/lib "
    "/usr/share/fonts /usr/share/zoneinfo /etc/fonts /etc/ld.so.cache /etc/localtime /etc/mime.types "
    "/dev/random /dev/urandom /dev/zero /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu"
)
READ_FILE = AccessFs.READ_FILE | AccessFs.EXECUTE
READ_FOLDER = READ_FILE | AccessFs.READ_DIR
SCRATCH = ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK | AccessFs.MAKE_SOCK | AccessFs.IOCTL_DEV)
SIGNALS_ABI = 6  # from this version on, Landlock keeps signals inside the sandbox
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION_3 = 1, 36, 38, 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


class Confinement:
    """Worked out once in the server, and entered by each worker."""

    def __init__(self, secret: list[str], readable: list[str], user: int | None) -> None:
        """Only with another `user` to run as may Landlock be missing: file permissions then keep the secrets."""
        self._user = user
        try:
            version: int = get_abi_version()
        except LandlockError:
            if user is None:
                raise
            version = 0
        self._rules = _rules(secret, readable) if version else None
        self._filter = syscalls.Filter(signals=version >= SIGNALS_ABI)

    def enter(self, scratch: str) -> list[int]:
        """Confine this process for good. Returns the descriptor, if any, on which it will ask to start processes."""
        _libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        if self._rules:
            self._rules.add_path_rule(scratch, access=SCRATCH).allow_read("/proc/self").apply()
        if self._user is not None:
            for path in (Path(scratch), *Path(scratch).rglob("*")):
                os.chown(path, self._user, self._user)
            os.setgroups([])
            os.setgid(self._user)
            os.setuid(self._user)
        _libc.prctl(PR_SET_PDEATHSIG, 9, 0, 0, 0)
        _libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans stay where the watchdog counts them
        # Root keeps its user id, since Python may be installed in its home, but gives up all its powers.
        if _libc.capset((ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()) != 0:
            raise OSError(ctypes.get_errno(), "cannot give up capabilities")
        return self._filter.load()


def _rules(secret: list[str], readable: list[str]) -> Landlock:
    paths = {path.resolve() for path in (*_python_paths(), *map(Path, SYSTEM.split())) if path.exists()}
    rules = Landlock(strict=False)
    for path in (*_without(paths, [Path(path).resolve() for path in secret]), *map(Path, readable)):
        rules.add_path_rule(path, access=READ_FOLDER if path.is_dir() else READ_FILE)
    return rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE)


def _python_paths() -> Iterator[Path]:
    """The interpreter and its libraries. Of a checkout on the import path, only its packages."""
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    yield from map(Path, libraries)
    for prefix in (sys.prefix, sys.base_prefix):
        yield from (Path(prefix, name) for name in ("bin", "lib", "lib64", "pyvenv.cfg"))
    for entry in map(Path, sys.path):
        if entry.is_dir() and not any(entry.is_relative_to(library) for library in libraries):
            yield from (marker.parent for marker in entry.glob("*/__init__.py"))


def _without(paths: Iterable[Path], hidden: list[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder with a secret inside is replaced by its other entries."""
    for path in paths:
        if path in hidden:
            continue
        if any(secret.is_relative_to(path) for secret in hidden):
            yield from _without((entry for entry in path.iterdir() if not entry.is_symlink()), hidden)
        else:
            yield path
