import math
import pickle
from datetime import datetime

import pytest

import leaseq
from leaseq import NewMessage, errors

from .support import bodies


@pytest.mark.parametrize(
    "hosts", ["", "a,", ":1", "a:", "a:70000", "::1", "[a]", "a/queue", "user:secret@a"]
)
def test_a_malformed_url_is_refused_without_its_password(hosts):
    with pytest.raises(errors.InvalidArgument, match="leaseq://HOST") as refusal:
        leaseq.Client(f"leaseq://{hosts}")
    assert "secret" not in str(refusal.value)


def test_letter_case_and_stray_space_in_a_url_do_not_matter(make_client, url, monkeypatch):
    monkeypatch.setenv("LEASEQ_URL", f" {url.upper()}/\r")
    assert make_client(None).connect().protocol_version == 2


def test_hosts_keep_their_order_and_get_the_default_port():
    client = leaseq.Client("leaseq://a.example, 10.0.0.2:9,[::1],[::1]:8/")
    shown = [str(address) for address in client._endpoint.addresses]
    assert shown == ["a.example:7411", "10.0.0.2:9", "[::1]:7411", "[::1]:8"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"delay": -1}, "delay is -1"),
        ({"delay": math.nan}, "delay is nan"),
        ({"ttl": math.inf}, "ttl is too long"),
        ({"at": datetime(2030, 1, 1)}, "no zone"),
        ({"priority": -1}, "priority"),
        ({"group": "g" * 513}, "group"),
        ({"group": "é" * 300}, "group"),
        ({"headers": {"name": "\udcff"}}, "cannot be encoded"),
        ({"headers": dict.fromkeys(map(str, range(65)), "")}, "65 headers"),
        ({"headers": {"name": "v" * (40 << 20)}}, "in its headers"),
    ],
)
def test_a_bad_message_fails_alone_and_names_the_cause(client, queue, options, cause):
    before, bad, after = client.send_batch(queue, ["before", NewMessage("x", **options), "after"])
    assert cause in bad.message
    assert not (bad.retryable or bad.outcome_unknown)
    assert [before.id, after.id] == [status.id for status in client.peek(queue).messages]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda client, q: client.send(q, 7), "bytes or str, not int"),
        (lambda client, q: client.send(q, "x", delay="5s"), "seconds or a timedelta"),
        (lambda client, q: client.send(q, "x", headers={"n": 1}), "header 'n'"),
        (lambda client, q: client.send(q, "x", unique="k"), "leaseq.Unique"),
        (lambda client, q: client.send(q, "x", dealy=5), "dealy"),
        (lambda client, q: client.send_batch(q, "abc"), "several messages"),
        (lambda client, q: client.update_queue(q, retension=5), "'retension' is not a queue"),
        (lambda client, q: client.update_queue(q, overflow="drop"), "'drop-oldest'"),
        (lambda client, q: client.update_queue(q, max_leased=-1), "max_leased cannot be -1"),
        (lambda client, q: client.update_queue(q, ordered=None), "ordered cannot be None"),
        (lambda client, q: client.update_queue(q, breaker=True), "'off' or 'queue' or 'group'"),
        (lambda client, q: client.set_group(q, "a", rate=5), "'rate' is not a limit of a group"),
        (lambda client, q: client.set_group(q, "a", rate_limit="5/s"), "must be a leaseq.Rate"),
        (lambda client, q: client.pause_group(q, None), "must be a str"),
        (lambda client, q: client.pause_group(q, "a", duration=-1), "duration is -1"),
        (lambda client, q: client.groups(q, sort="newest"), "deepest, oldest"),
        (lambda client, q: client.purge(q, grup="acme"), "'grup' is not a filter"),
        (lambda client, q: client.purge(q, group=None), "leave it out"),
        (lambda client, q: client.purge(q, state="other"), "a state is one of"),
        (lambda client, q: client.purge(q, id="7"), "not a message id"),
        (lambda client, q: client.cancel(q), "name the message"),
        (lambda client, q: client.reschedule(q, unique_key="k"), "either delay or at"),
        (lambda client, q: leaseq.Client(tokn="s"), "'tokn' is not an option"),
        (lambda client, q: leaseq.Client(token="two words"), "one secret"),
        (lambda client, q: leaseq.Client("leaseqs://a", ca_cert=__file__), "as ca_cert"),
    ],
)
def test_a_mistaken_call_names_the_cause_and_changes_nothing(client, queue, call, cause):
    client.send(queue, "kept")
    with pytest.raises((TypeError, errors.InvalidArgument), match=cause):
        call(client, queue)
    assert bodies(client, queue) == [b"kept"]


def test_an_id_may_be_spelled_as_sqs_does(client, queue):
    id = client.send(queue, "x").id
    assert client.get(queue, f"00000000-0000-4000-{id[:4]}-{id[4:].upper()}").id == id


def test_an_error_can_be_passed_to_another_process(client):
    with pytest.raises(errors.QueueNotFound) as refusal:
        client.queue("absent")
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (type(copy), str(copy)) == (errors.QueueNotFound, str(refusal.value))
