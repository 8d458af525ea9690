"""Python tasks on leaseq, which syncs every step, beside Dramatiq and Celery on an unsynced Valkey.

Each system first tries its settings once. The rounds then use its fastest, with the systems taking
turns. A job is empty, and counts when its server has the ack. The rate is taken while a backlog
falls from 90% to 10%, which leaves out the workers' start. The status is 1 if a target is missed.
"""

import argparse
import contextlib
import statistics
import sys
import time
from collections import defaultdict

from systems import Setting, System, celery_system, dramatiq_system, leaseq_system, running, servers

LONGEST_MEASUREMENT = 4
LONGEST_START = 60
TARGETS = [
    ("jobs", "Dramatiq", "jobs", 3),
    ("blocking sends", "Celery", "blocking sends", 1),
    ("asyncio sends", "Dramatiq", "blocking sends", 5),
    ("bulk sends", "Dramatiq", "blocking sends", 5),
]


def jobs_per_second(system: System, setting: Setting) -> float:
    def wait_for_share(share: float, seconds: float) -> tuple[float, int]:
        ends = time.perf_counter() + seconds
        while (left := system.unfinished()) > system.jobs * share and time.perf_counter() < ends:
            time.sleep(0.02)
        return time.perf_counter(), left

    system.clear()
    setting.fill(system.jobs)
    if system.unfinished() != system.jobs:
        sys.exit(f"{system.name} has {system.unfinished()} jobs after {system.jobs} sends")
    with contextlib.ExitStack() as stack:
        for command in setting.commands:
            stack.enter_context(running(command, setting.env))
        began, at_first = wait_for_share(0.9, LONGEST_START)
        ended, at_last = wait_for_share(0.1, LONGEST_MEASUREMENT)
    if at_first == at_last:
        sys.exit(f"{system.name} with {setting.name} finished no jobs")
    return (at_first - at_last) / (ended - began)


def fastest_setting(system: System) -> Setting:
    rates = []
    for setting in system.settings:
        rates.append(jobs_per_second(system, setting))
        print(f"{system.name}, {setting.name}: {rates[-1]:,.0f} jobs/s", flush=True)
    return system.settings[rates.index(max(rates))]


def show(rates: list[float]) -> str:
    median = statistics.median(rates)
    return f"{median:,.0f} ±{(max(rates) - min(rates)) / 2 / median:.0%}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--processes", type=int, default=2, help="those that run tasks")
    flags = parser.parse_args()

    rates: dict[tuple[str, str], list[float]] = defaultdict(list)
    with servers():
        systems = [
            make(flags.processes) for make in (leaseq_system, dramatiq_system, celery_system)
        ]
        best = [fastest_setting(system) for system in systems]
        for _ in range(flags.rounds):
            for system, setting in zip(systems, best, strict=True):
                rates[system.name, "jobs"].append(jobs_per_second(system, setting))
                for way, (send, count) in system.sends.items():
                    system.clear()
                    began = time.perf_counter()
                    send(count)
                    rates[system.name, f"{way} sends"].append(count / (time.perf_counter() - began))

    print()
    for system, setting in zip(systems, best, strict=True):
        print(f"{system.name}: {setting.name}")
    print(f"\nMedians of {flags.rounds} rounds, ± half their range.\n")
    print(f"| A second | {' | '.join(it.name for it in systems)} | Ratio | Target |")
    print("|---" * (len(systems) + 3) + "|")
    missed = 0
    for what, peer, peers_what, target in TARGETS:
        cells = [show(rates[it.name, what]) if (it.name, what) in rates else "" for it in systems]
        ratio = statistics.median(rates["leaseq", what]) / statistics.median(
            rates[peer, peers_what]
        )
        verdict = f"{target}" if ratio >= target else f"{target}, missed"
        missed += ratio < target
        print(f"| {what} | {' | '.join(cells)} | {ratio:.2f} × {peer} | {verdict} |")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
