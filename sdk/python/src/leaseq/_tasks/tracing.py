"""Trace context, from the sender of a task to its job and on to what the job sends.

OpenTelemetry is used once the program has imported it. Without it a job still passes on the W3C
headers that it was given.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from .job import CURRENT, Job


def is_enabled() -> bool:
    return "opentelemetry.trace" in sys.modules


def inject(headers: dict[str, str]) -> None:
    if "traceparent" in headers:
        return
    if is_enabled():
        from opentelemetry import propagate

        propagate.inject(headers)
    if (job := CURRENT.get()) is not None and "traceparent" not in headers:
        for name in ("traceparent", "tracestate"):
            if name in job.headers:
                headers[name] = job.headers[name]


@contextmanager
def span(job: Job) -> Iterator[None]:
    """Middleware that runs a job in a consumer's span, with the sender's trace and baggage."""
    from opentelemetry import context, propagate, trace

    attributes: dict[str, str | int] = {
        "messaging.system": "leaseq",
        "messaging.operation.type": "process",
        "messaging.destination.name": job.queue,
        "messaging.message.id": job.id,
        "leaseq.attempt": job.attempt,
    }
    token = context.attach(propagate.extract(job.headers))
    try:
        with trace.get_tracer("leaseq").start_as_current_span(
            f"process {job.task}", kind=trace.SpanKind.CONSUMER, attributes=attributes
        ):
            yield
    finally:
        context.detach(token)
