"""Keeps a process that a task or a hook has forked from going on as a worker's child."""

import contextlib
import os
import sys
import traceback


class ForkGuard:
    """Any process but the one that made the guard exits as it leaves a `with` block of it."""

    def __init__(self) -> None:
        self._pid = os.getpid()

    @property
    def is_in_fork(self) -> bool:
        return os.getpid() != self._pid

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _frames: object) -> None:
        if os.getpid() == self._pid:
            return
        status = 1
        try:
            status = _report(error)
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(OSError, ValueError):
                    stream.flush()
        finally:
            # Middleware, stop hooks and atexit functions are the parent's to run.
            os._exit(status)


def _report(error: BaseException | None) -> int:
    """Prints what Python would for a program that ended so, and gives its exit status."""
    if error is None:
        return 0
    if not isinstance(error, SystemExit):
        traceback.print_exception(error)
    elif error.code is None or isinstance(error.code, int):
        return (error.code or 0) & 0xFF
    else:
        print(error.code, file=sys.stderr)
    return 1
