"""The plain calls for schedules and flows. Each test has a broker of its own, to move its clock."""

import contextlib
import select
import socket
import threading
from datetime import timedelta

import pytest

import leaseq
from leaseq import errors

from .support import PATIENCE, running_broker


@pytest.fixture(autouse=True)  # So it outlasts the clients, and need not wait for them as it stops.
def url():
    with running_broker() as address:
        with leaseq.Client(f"leaseq://{address}") as client:
            for name in "work", "done":
                client.create_queue(name, retention=86400, visibility_timeout=3600)
        yield f"leaseq://{address}"


@contextlib.contextmanager
def relay_to(url):
    """Gives a URL, and an event that makes the relay hang up in place of the next reply."""
    lose_reply, (stop, stopped) = threading.Event(), socket.socketpair()

    def carry(client, broker):
        while stopped not in (ready := select.select([client, broker, stopped], [], [])[0]):
            data = ready[0].recv(1 << 16)
            if not data or (ready[0] is broker and lose_reply.is_set()):
                return lose_reply.clear()
            (client if ready[0] is broker else broker).sendall(data)

    def serve():
        address = ("127.0.0.1", int(url.rpartition(":")[2]))
        while stopped not in select.select([listener, stopped], [], [])[0]:
            with listener.accept()[0] as client, socket.create_connection(address) as broker:
                carry(client, broker)

    with socket.create_server(("127.0.0.1", 0)) as listener, stopped:
        thread = threading.Thread(target=serve)
        thread.start()
        with stop:
            yield f"leaseq://127.0.0.1:{listener.getsockname()[1]}", lose_reply
        thread.join(PATIENCE)


def test_a_schedule_from_its_creation_to_its_deletion(client):
    settings = {"queue": "work", "every": 3600, "body": b"tick", "headers": {"a": "b"}}
    settings |= {"priority": 3, "group": "acme", "missed": "all", "overlap": "allow"}
    made = client.create_schedule("hourly", **settings)
    assert (made.settings, made.sent, made.last_at, made.cause) == (settings, 0, None, None)
    assert client.create_schedule("hourly", **made.settings).next_at == made.next_at

    client.advance_clock(timedelta(hours=2, minutes=5))
    first, second = client.receive("work", max_messages=5, wait=PATIENCE)
    assert (first.body, first.headers["a"], first.priority) == (b"tick", "b", 3)
    shown = client.schedule("hourly")
    assert (shown.sent, shown.last_message) == (2, second.id)
    assert shown.last_at == made.next_at + timedelta(hours=1)

    paused = client.pause_schedule("hourly")
    assert (paused.paused, paused.next_at, paused.cause) == (True, None, "paused")
    once = client.trigger_schedule("hourly", idempotency_key="k")
    assert client.trigger_schedule("hourly", idempotency_key="k") == leaseq.Sent(once.id, True)
    client.advance_clock(3600)
    resumed = client.resume_schedule("hourly")
    assert (resumed.triggered, resumed.skipped, resumed.skipped_by_cause["paused"]) == (1, 1, 1)

    changes = {"cron": "30 2 * * *", "timezone": "Europe/Berlin", "headers": {}, "priority": 0}
    del settings["every"]
    assert client.update_schedule("hourly", **changes).settings == settings | changes
    with pytest.raises(errors.ScheduleExists):
        client.create_schedule("hourly", queue="work", every=60)
    replaced = client.create_schedule("hourly", queue="work", every=60, replace=True)
    assert (replaced.sent, replaced.settings["body"]) == (3, b"")

    client.delete_schedule("hourly")
    with pytest.raises(errors.ScheduleNotFound):
        client.delete_schedule("hourly")


def test_a_flow_closes_after_its_members_and_their_follow_ups(client):
    flow = client.create_flow("done", leaseq.NewMessage("all", headers={"a": "b"}), deadline=60)
    assert (flow.state, flow.waits_for, flow.on_failure) == ("open", "seal", "wait")
    assert abs((flow.deadline_at - flow.created_at).total_seconds() - 60) < 1
    client.send("work", "member", flow=flow.id)
    assert client.seal_flow(flow.id).state == "sealed"
    with pytest.raises(errors.FlowSealed):
        client.send("work", "late", flow=flow.id)

    (member,) = client.receive("work")
    follow_ups = [("work", "joins"), ("work", leaseq.NewMessage("apart", flow=False))]
    assert not client.ack_and_send("work", member.receipt, follow_ups).flow_cancelled
    joins, apart = client.receive("work", max_messages=2)
    assert (member.flow, joins.flow, apart.flow) == (flow.id, flow.id, None)
    assert client.flow(flow.id).pending == 1
    client.ack("work", joins.receipt)

    (closing,) = client.receive("done", wait=PATIENCE)
    ended = client.flow(flow.id)
    assert (closing.body, closing.headers["a"], closing.id) == (b"all", "b", ended.closing_message)
    assert (ended.state, ended.has_ended, ended.total, ended.succeeded) == ("completed", True, 2, 2)
    assert {it.body for it in client.peek("work", flow=flow.id).messages} == {b"member", b"joins"}
    assert (client.flows(), [it.id for it in client.flows(with_ended=True)]) == ([], [flow.id])
    with pytest.raises(errors.FlowEnded):
        client.cancel_flow(flow.id)


def test_the_ack_of_a_cancelled_flows_member_says_that_nothing_followed(client):
    flow = client.create_flow("done", "")
    client.send("work", "member", flow=flow.id)
    (member,) = client.receive("work")
    assert client.cancel_flow(flow.id).state == "cancelling"
    answer = client.ack_and_send("work", member.receipt, [("work", "next")])
    assert (answer.sent, answer.flow_cancelled) == ([], True)


def test_lists_are_read_past_their_first_page(observer):
    names = [f"schedule-{number:04}" for number in range(501)]
    for name in names:
        observer.create_schedule(name, queue="work", every=3600)
    ids = [observer.create_flow("done", "").id for _ in names]
    assert [it.name for it in observer.schedules()] == names
    assert [it.id for it in observer.flows()] == sorted(ids)


def test_a_call_whose_reply_is_lost_happens_once(make_client, url, observer):
    with relay_to(url) as (relayed, lose_reply):
        client = make_client(relayed)
        client.connect()

        def in_spite_of_a_loss(call, *arguments, **options):
            lose_reply.set()
            outcome = call(*arguments, **options)
            assert not lose_reply.is_set()
            return outcome

        in_spite_of_a_loss(client.create_schedule, "hourly", queue="work", every=3600)
        in_spite_of_a_loss(client.trigger_schedule, "hourly")
        in_spite_of_a_loss(client.delete_schedule, "hourly")
        assert (observer.queue("work").stats.ready, observer.schedules()) == (1, [])

        flow = in_spite_of_a_loss(client.create_flow, "done", "")
        assert [it.id for it in observer.flows()] == [flow.id]
        in_spite_of_a_loss(client.send, "work", "member", flow=flow.id)
        assert in_spite_of_a_loss(client.seal_flow, flow.id).total == 1
        assert in_spite_of_a_loss(client.cancel_flow, flow.id).failed == 1


def test_bad_input_is_refused_with_its_cause(observer):
    def schedule(**settings):
        observer.create_schedule("bad", queue="work", **settings)

    for call, cause in [
        (lambda: schedule(cron="@daily", every=5), "not both"),
        (lambda: schedule(cron="0 0 30 2 *"), "never fires"),
        (lambda: schedule(cron="@daily", timezone="Europe/Berln"), "Europe/Berlin"),
        (lambda: schedule(every=5, missed="some"), "latest, all, skip"),
        (lambda: schedule(every=5, priority=-1), "from 0 to 9"),
        (lambda: schedule(every=5, group=None), "leave it out"),
        (lambda: observer.create_flow("done", leaseq.NewMessage("", delay=5)), "option delay"),
        (lambda: observer.create_flow("done", "", on_failure="stop"), "wait, continue, cancel"),
        (lambda: observer.create_flow("done", "", key=""), "empty"),
        (lambda: observer.send("work", "", flow="0" * 16), "not a flow's id"),
        (lambda: observer.send("work", "", flow=True), "not a flow's id"),
        (lambda: observer.purge("work", flow=""), "not a flow's id"),
    ]:
        with pytest.raises(errors.InvalidArgument, match=cause):
            call()
    with pytest.raises(TypeError, match="'zone' is not a setting"):
        schedule(cron="@daily", zone="UTC")
    with pytest.raises(errors.FlowNotFound):
        observer.flow("1" * 16)
