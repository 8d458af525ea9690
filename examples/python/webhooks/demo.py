"""Sends webhooks to 200 tenants, of which one has a flood, one is down and one answers 429.

It needs the broker and the worker that webhooks.py names.
"""

import argparse
import time

from receiver import Receiver, running_receiver
from webhooks import app, deliver

EVENTS = 8
"""How many each tenant gets, but for the flood's."""


def send(receiver: Receiver, tenant: str, events: int = EVENTS) -> None:
    task, url = deliver.options(group=tenant), receiver.url(tenant)
    app.send_many(task.prepare(url, {"type": "paid", "invoice": n}) for n in range(events))


def show(receiver: Receiver, tenants: int, backlog: int, outage: float) -> None:
    def say(text: str) -> None:
        print(f"{time.monotonic() - started:5.1f} s  {text}")

    def wait_for(*tenants: str) -> None:
        while any(receiver.accepted(tenant) < EVENTS for tenant in tenants):
            time.sleep(0.05)

    quiet = [f"tenant-{n}" for n in range(tenants - 3)]
    receiver.down.add("down")
    receiver.busy["busy"] = 2
    send(receiver, "flood", backlog)
    started = time.monotonic()
    say(f"The flood of {backlog} is queued; sending {EVENTS} to each other tenant")
    for tenant in ["down", "busy", *quiet]:
        send(receiver, tenant)
    wait_for(*quiet)
    say(f"The {len(quiet)} quiet tenants have all their webhooks")
    wait_for("busy")
    say("So has the one that answered 429")

    time.sleep(outage)
    for group in app.client.groups("webhooks", only="breaker-open").groups:
        say(f"The breaker of {group.name!r} is open, and {group.ready + group.delayed} wait")
    receiver.down.clear()
    say("The tenant that was down is back")
    wait_for("down")
    say(f"It has all its webhooks; dead letters: {app.client.queue('webhooks.dlq').stats.ready}")

    deepest = app.client.groups("webhooks").groups[0].name
    purged = app.client.purge("webhooks", group=deepest)
    say(f"The deepest group is {deepest!r}, and one call purged its {purged.count} webhooks")
    peak = max(map(receiver.peak_rate, ["flood", "down", "busy", *quiet]))
    say(f"The most requests that any tenant got in a second: {peak}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, default=200)
    parser.add_argument("--backlog", type=int, default=50_000, help="the size of the flood")
    parser.add_argument("--outage", type=float, default=20, help="the seconds to stay down for")
    with running_receiver() as receiver:
        show(receiver, **vars(parser.parse_args()))
