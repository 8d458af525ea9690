"""`python -m leaseq worker MODULE:APP`: its flags, its signals and its exit status."""

from __future__ import annotations

import argparse
import asyncio
import math
import os
import re
import signal
import sys
from collections.abc import Callable

from ._tasks.app import App
from ._worker.link import log
from ._worker.loading import CannotLoad, configure_logging, load_app
from ._worker.options import MAX_CONCURRENCY, Options
from ._worker.pool import CannotStart
from ._worker.process import Subprocesses
from ._worker.supervisor import Supervisor
from ._worker.watchdog import STOP_SIGNALS
from .errors import Error

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 24 * 3600}
_SHARE_PROCESSES_PAST = 8


def _duration(text: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?", text.strip().lower())
    if found is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 500ms, 25s or 5m")
    return float(found[1]) * _UNITS[found[2] or "s"]


def _count(most: float) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not 1 <= int(text) <= most:
            limit = "1 or more" if most == math.inf else f"from 1 to {most}"
            raise argparse.ArgumentTypeError(f"it must be {limit}")
        return int(text)

    return count


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m leaseq")
    summary = "Runs an app's tasks until SIGTERM or Ctrl-C."
    worker = parser.add_subparsers(required=True, dest="command").add_parser(
        "worker",
        help=summary,
        description=f"{summary} Unless the app names a broker, LEASEQ_URL and LEASEQ_TOKEN do.",
        epilog="example: python -m leaseq worker shop.jobs:app --concurrency 100 --processes 4",
    )
    add = worker.add_argument
    add("app", metavar="MODULE:APP", help="a leaseq.App, or a function that gives one")
    add(
        "-q",
        "--queue",
        action="append",
        metavar="NAME",
        help="a queue to serve; repeat it or use commas (default: all of the app's, but for "
        "dead-letter queues)",
    )
    add(
        "-c",
        "--concurrency",
        type=_count(MAX_CONCURRENCY),
        metavar="N",
        help="how many jobs run at once (default: one for each process, or else each core)",
    )
    add(
        "-p",
        "--processes",
        type=_count(MAX_CONCURRENCY),
        metavar="N",
        help="how many processes they share, on threads or asyncio (default: one for each job, "
        f"up to {_SHARE_PROCESSES_PAST} or the number of cores)",
    )
    add(
        "--max-jobs-per-process",
        type=_count(math.inf),
        default=math.inf,
        metavar="N",
        help="replace a process after so many jobs",
    )
    add(
        "--grace",
        type=_duration,
        default=Options.grace,
        metavar="D",
        help="how long a shutdown waits for running jobs (default: %(default)ss)",
    )
    add(
        "--cleanup",
        type=_duration,
        default=Options.cleanup,
        metavar="D",
        help="how long a stopped job has before its process is killed (default: %(default)ss)",
    )
    add(
        "--visibility-timeout",
        type=_duration,
        metavar="D",
        help="how soon the jobs of a dead worker go to another (default: the queue's)",
    )
    add("--until-empty", action="store_true", help="exit once nothing is ready, leased or delayed")
    add(
        "--log-level",
        type=str.lower,
        choices=["debug", "info", "warning", "error"],
        default="info",
        help="for an app that does not set up logging itself (default: %(default)s)",
    )
    return parser


def _options(flags: argparse.Namespace, app: App) -> Options:
    named = [name.strip() for names in flags.queue or () for name in names.split(",")]
    try:
        app._check()
    except TypeError as error:
        raise CannotLoad(str(error)) from None
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    concurrency = flags.concurrency or flags.processes or cores
    return Options(
        queues=list(dict.fromkeys(named or app._served_queues())),
        concurrency=concurrency,
        processes=min(concurrency, flags.processes or max(cores, _SHARE_PROCESSES_PAST)),
        grace=flags.grace,
        cleanup=flags.cleanup,
        max_jobs_per_process=flags.max_jobs_per_process,
        visibility_timeout=flags.visibility_timeout,
        until_empty=flags.until_empty,
    )


def _listen_for_signals(supervisor: Supervisor) -> None:
    loop, has_heard = asyncio.get_running_loop(), False

    def on_signal() -> None:
        nonlocal has_heard
        if has_heard:
            supervisor.end_grace()
        else:
            has_heard = True
            log.info("finishing the running jobs; a second signal stops them")
            supervisor.shut_down()

    for number in STOP_SIGNALS:
        if sys.platform == "win32":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(on_signal))
        elif number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, on_signal)
    if sys.platform != "win32":
        # The children would run on while a suspended supervisor let their leases lapse.
        loop.add_signal_handler(signal.SIGTSTP, log.warning, "a worker cannot be suspended")


async def _work(app: App, launcher: Subprocesses, options: Options) -> None:
    supervisor = Supervisor(app, launcher, options)
    _listen_for_signals(supervisor)
    watchdog = asyncio.create_task(launcher.keep_watchdog())
    try:
        await supervisor.run()
    finally:
        watchdog.cancel()
        await asyncio.wait([watchdog])


def main() -> int:
    flags = _parser().parse_args()
    try:
        app = load_app(flags.app)
        configure_logging(flags.log_level)
        asyncio.run(_work(app, Subprocesses(flags.app, flags.log_level), _options(flags, app)))
    except (CannotLoad, CannotStart, Error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, CannotLoad) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
