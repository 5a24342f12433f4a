"""The system calls that a confined worker may make. All others fail, also those of kernels yet to come."""

import ctypes
import errno
import os
import socket
import tempfile
import termios

import pyseccomp
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, NOTIFY, Arg

ALLOWED = """
access alarm arch_prctl brk capget chdir clock_getres clock_gettime clock_nanosleep close close_range copy_file_range
creat dup dup2 dup3 epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 execve
exit exit_group faccessat faccessat2 fadvise64 fchdir fdatasync fgetxattr flistxattr fstat fstatfs fsync ftruncate
futex get_mempolicy getcpu getcwd getdents getdents64 getegid geteuid getgid getgroups getitimer getpeername getpgid
getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit getrusage getsid getsockname getsockopt
gettid gettimeofday getuid link linkat lseek lstat madvise mbind membarrier mkdir mkdirat mmap mprotect mremap msync
munmap nanosleep newfstatat pause pipe pipe2 poll ppoll pread64 preadv pselect6 pwrite64 pwritev read readlink
readlinkat readv recvfrom recvmsg rename renameat renameat2 restart_syscall rmdir rseq rt_sigaction rt_sigpending
rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sched_get_priority_max sched_get_priority_min
sched_getaffinity sched_getparam sched_getscheduler sched_yield select sendfile sendmsg sendto set_robust_list
set_tid_address setitimer setsockopt shutdown sigaltstack stat statfs statx symlink symlinkat sysinfo time times umask
uname unlink unlinkat wait4 waitid write writev flock
"""
# Landlock does not guard these. They report success and do nothing, so that `shutil.copy` works.
IGNORED = """
chmod fchmod fchmodat chown fchown fchownat lchown utime utimes utimensat futimesat setxattr lsetxattr fsetxattr
"""
SIGNALS = "kill tkill tgkill"
HARMLESS_IOCTLS = (termios.FIONREAD, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX)
# fcntl's commands 8, 10 and 15 would direct signals at another process, and 1024 would hold up the grader's `open`.
HARMLESS_FCNTLS = (0, 1, 2, 3, 4, 5, 6, 7, 1030, 1032)
CLONE_THREAD, CLONE_PARENT, CLONE_NAMESPACES = 0x10000, 0x8000, 0x7E020000
SET_MODE_FILTER, NEW_LISTENER, PR_SET_NAME, PR_GET_NAME = 1, 8, 15, 16

_libc = ctypes.CDLL(None, use_errno=True)


class _Program(ctypes.Structure):
    _fields_ = (("instructions", ctypes.c_ushort), ("code", ctypes.c_char_p))


class Filter:
    """Compiled once, because that takes longer than the rest of a worker's start."""

    def __init__(self, signals: bool) -> None:
        self._asking, self._threads_only = _compile(signals, ask=True), _compile(signals, ask=False)
        self._seccomp = pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, "seccomp")

    def load(self) -> list[int]:
        listener = _libc.syscall(self._seccomp, SET_MODE_FILTER, NEW_LISTENER, ctypes.byref(self._asking))
        if listener >= 0:
            return [listener]
        # A process can have one listener, and WSL2 or a container may have taken it. Then no process may start.
        if _libc.syscall(self._seccomp, SET_MODE_FILTER, 0, ctypes.byref(self._threads_only)) != 0:
            raise OSError(ctypes.get_errno(), "cannot load the seccomp filter")
        return []


def _compile(signals: bool, ask: bool) -> _Program:
    rules = pyseccomp.SyscallFilter(ERRNO(errno.EPERM))
    for name in ALLOWED.split() + (SIGNALS.split() if signals else []):
        rules.add_rule(ALLOW, name)
    for name in IGNORED.split():
        rules.add_rule(ERRNO(0), name)
    for name in ("clone3", "openat2"):  # their flags are out of a filter's sight; libc falls back on the older calls
        rules.add_rule(ERRNO(errno.ENOSYS), name)
    for name in ("getxattr", "lgetxattr", "listxattr", "llistxattr"):
        rules.add_rule(ERRNO(errno.ENOTSUP), name)
    # Landlock before version 3 lets O_TRUNC empty a file that is opened for reading.
    for name, flags in (("open", 1), ("openat", 2)):
        for mask, value in ((os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR)):
            rules.add_rule(ALLOW, name, Arg(flags, MASKED_EQ, mask, value))
    for name, commands in (("ioctl", HARMLESS_IOCTLS), ("fcntl", HARMLESS_FCNTLS)):
        for command in commands:
            rules.add_rule(ALLOW, name, Arg(1, MASKED_EQ, 0xFFFFFFFF, command))
    for option in (PR_SET_NAME, PR_GET_NAME):
        rules.add_rule(ALLOW, "prctl", Arg(0, EQ, option))
    rules.add_rule(ALLOW, "prlimit64", Arg(0, EQ, 0))
    # asyncio needs a connected pair. No other socket can be made, so no address can be reached.
    rules.add_rule(ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM))
    if ask:
        rules.add_rule(NOTIFY, "clone", Arg(0, MASKED_EQ, CLONE_NAMESPACES | CLONE_PARENT, 0))
        rules.add_rule(NOTIFY, "fork")
        rules.add_rule(NOTIFY, "vfork")
    else:
        rules.add_rule(ALLOW, "clone", Arg(0, MASKED_EQ, CLONE_NAMESPACES | CLONE_THREAD, CLONE_THREAD))
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        code = file.read()
    return _Program(len(code) // 8, code)
