"""Groups as tenants, and the breaker."""

from datetime import datetime, timedelta, timezone

import pytest

import leaseq
from leaseq import NewMessage, Rate, errors
from leaseq._connection import endpoint

from .support import until

HOUR = timedelta(hours=1)


@pytest.fixture
def old_client(make_client, url, queue, monkeypatch):
    """One whose connection has version 1."""
    monkeypatch.setattr(endpoint, "VERSION", 1)
    return make_client(url)


def fill(client, queue, **depths):
    for group, depth in depths.items():
        client.send_batch(queue, [NewMessage("x", group=group)] * depth)


def delivered(client, queue):
    return sorted(it.group for it in client.receive(queue, max_messages=100))


def names(listed):
    return [group.name for group in listed.groups]


def is_in_about(time, span):
    return abs(time - datetime.now(timezone.utc) - span) < timedelta(minutes=2)


def test_groups_are_listed_by_depth_or_age(client, queue):
    fill(client, queue, old=1)
    client.receive(queue)
    client.send(queue, "x", group="old", delay=HOUR)
    until(lambda: client.group(queue, "old").oldest_age > 0.002)
    fill(client, queue, deep=4, middle=3)
    client.send(queue, "x")

    assert names(client.groups(queue)) == ["deep", "middle", "old", ""]
    oldest = client.groups(queue, sort="oldest", max_groups=1)
    assert (names(oldest), oldest.total, client.queue(queue).stats.groups) == (["old"], 4, 4)
    old = oldest.groups[0]
    assert (old.ready, old.leased, old.delayed, old.held) == (0, 1, 1, 0)
    unknown = leaseq.Group("unknown", 0, 0, 0, 0, 0, False, None, False, None, {})
    assert client.group(queue, "unknown") == unknown


def test_overrides_are_kept_replaced_and_unset(client, queue):
    client.update_queue(queue, rate_limit_per_group=Rate(1, HOUR), max_messages_per_group=3)
    client.set_group(queue, "big", rate_limit=Rate(2, HOUR))
    both = client.set_group(queue, "big", max_messages=None).overrides
    assert both == {"rate_limit": Rate(2, 3600), "max_messages": None}
    fill(client, queue, big=4, small=3)
    with pytest.raises(errors.QueueFull, match="small"):
        client.send(queue, "x", group="small")

    assert delivered(client, queue) == ["big", "big", "small"]
    assert client.group(queue, "big").rate_limited
    assert names(client.groups(queue, only="overridden")) == ["big"]
    assert client.set_group(queue, "big", replace=True, max_leased=7).overrides == {"max_leased": 7}
    assert client.unset_group(queue, "big").overrides == {}
    with pytest.raises(errors.InvalidArgument, match="rate_limit"):
        client.set_group(queue, "big", rate_limit=Rate(0))


@pytest.mark.parametrize("duration", [None, HOUR])
def test_a_paused_group_delivers_nothing_until_it_is_resumed(client, queue, duration):
    paused = client.pause_group(queue, "acme", duration=duration)
    fill(client, queue, acme=1, other=1)

    assert paused.paused
    assert is_in_about(paused.resumes_at, HOUR) if duration else paused.resumes_at is None
    assert names(client.groups(queue, only="paused")) == ["acme"]
    assert client.queue(queue).stats.groups_paused == 1
    assert delivered(client, queue) == ["other"]
    assert not client.resume_group(queue, "acme").paused
    assert delivered(client, queue) == ["acme"]


def test_a_queue_is_paused_for_a_time(client, queue):
    fill(client, queue, acme=1)
    assert is_in_about(client.pause_queue(queue, duration=HOUR).resumes_at, HOUR)
    assert client.pause_queue(queue).resumes_at is None
    client.pause_queue(queue, duration=0.01)
    assert len(client.receive(queue, wait=60)) == 1


def test_a_release_can_pause_the_whole_group(client, queue):
    fill(client, queue, acme=2)
    (job,) = client.receive(queue)
    fill(client, queue, other=1)
    with pytest.raises(errors.InvalidArgument):
        client.release(queue, job.receipt, delay=2 * HOUR, whole_group=True)

    client.release(queue, job.receipt, delay=HOUR, whole_group=True)

    assert is_in_about(client.group(queue, "acme").resumes_at, HOUR)
    assert delivered(client, queue) == ["other"]


@pytest.mark.parametrize("scope", ["queue", "group"])
def test_an_open_breaker_shows_with_its_reason(client, queue, scope):
    def breaker():
        of_queue, of_group = client.queue(queue).breaker, client.group(queue, "down").breaker
        assert (of_group if scope == "queue" else of_queue) is None
        return of_queue or of_group

    client.update_queue(queue, breaker=scope, backoff=HOUR, max_backoff=HOUR)
    fill(client, queue, down=20)
    assert breaker() == leaseq.Breaker("closed", None, None)
    assert client.queue(queue).breaker_reason is None
    while jobs := client.receive(queue):
        client.nack(queue, jobs[0].receipt, "http_503")

    opened, seen = breaker(), client.queue(queue)
    assert opened.state == "open" and is_in_about(opened.opened_at, timedelta())
    assert opened.next_probe_at > opened.opened_at + HOUR / 4
    assert (seen.breaker_reason, seen.forecast.diagnosis) == ("http_503", "breaker_open")
    open_groups = ["down"] if scope == "group" else []
    assert names(client.groups(queue, only="breaker-open")) == open_groups
    assert seen.stats.groups_breaker_open == len(open_groups)


@pytest.mark.parametrize(
    "call",
    [
        lambda client, q: client.create_queue(f"{q}-new", breaker="group"),
        lambda client, q: client.update_queue(q, breaker="queue"),
        lambda client, q: client.update_queue(q, breaker_max=HOUR),
        lambda client, q: client.update_queue(q, rate_limit_per_group=Rate(5)),
        lambda client, q: client.update_queue(q, max_messages_per_group=5),
        lambda client, q: client.pause_queue(q, duration=HOUR),
        lambda client, q: client.release(q, b"receipt", delay=HOUR, whole_group=True),
        lambda client, q: client.groups(q),
        lambda client, q: client.group(q, "acme"),
        lambda client, q: client.set_group(q, "acme", max_leased=1),
        lambda client, q: client.unset_group(q, "acme"),
        lambda client, q: client.pause_group(q, "acme"),
        lambda client, q: client.resume_group(q, "acme"),
    ],
)
def test_what_version_1_would_misread_is_not_sent(old_client, queue, call):
    with pytest.raises(errors.Unsupported, match="needs protocol version 2"):
        call(old_client, queue)


def test_the_defaults_of_the_newer_settings_are_safe_in_version_1(old_client, queue):
    defaults = old_client.create_queue(f"{queue}-plain").settings
    assert "breaker_max" in defaults and old_client.connect().protocol_version == 1
    assert old_client.update_queue(queue, **defaults).settings["breaker"] == "off"
