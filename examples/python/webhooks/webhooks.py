"""Sends webhooks, and keeps the tenants apart. Each tenant is a group of one queue.

From this folder, with `leaseq serve` running:

    python -m leaseq worker webhooks:app --concurrency 50 --processes 2
    python demo.py
"""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

import leaseq

app = leaseq.App()
app.queue(
    "webhooks",
    # Tenants allow five requests a second. Besides the four that start in any second, only the one
    # that was already running can arrive in it.
    rate_limit_per_group=leaseq.Rate(4),
    max_leased_per_group=1,
    # One tenant's flood cannot fill the queue for the others.
    max_messages_per_group=100_000,
    # A tenant that is down is probed, from every second to every minute, until it answers.
    breaker="group",
    backoff=1,
    max_backoff=60,
)


@app.task(queue="webhooks", timeout=30)
def deliver(url: str, event: dict[str, Any]) -> None:
    """Send it with `deliver.options(group=tenant).send(url, event)`."""
    response = post(url, event)
    if response.status == 429:
        wait = response.getheader("Retry-After", "")
        delay = max(int(wait), 1) if wait.isdecimal() else 60
        raise leaseq.Postpone("rate_limited", delay=delay, whole_group=True)
    if response.status not in range(200, 300):
        raise leaseq.Retry(f"http_{response.status}")


def post(url: str, event: dict[str, Any]) -> HTTPResponse:
    """Follows no redirect. If tenants choose their URLs, refuse those of your own network."""
    target = urlsplit(url)
    path = f"{target.path}?{target.query}" if target.query else target.path
    # A job may run twice, and the id lets the tenant see that.
    headers = {"Content-Type": "application/json", "Webhook-Id": leaseq.current_job().id}
    connect = HTTPSConnection if target.scheme == "https" else HTTPConnection
    with closing(connect(target.netloc, timeout=10)) as connection:
        connection.request("POST", path, json.dumps(event), headers)
        return connection.getresponse()
