"""Decides what is written and when, and what becomes of each call. It reads no clock or socket.

A call is either in its class's backlog or unanswered on the current connection. An exchange that
has been written stays until its reply comes or its connection ends, even if its callers have gone,
because the broker still counts it against this client.
"""

import math
import sys
from collections import deque
from collections.abc import Iterable

from .. import _wire as wire
from .._values import error_from_wire
from ..errors import Error, Unauthenticated, Unsupported
from .backlog import Backlog
from .call import WAITING_CLASSES, Call, CallClass, did_not_happen
from .exchange import Exchange
from .producer import Producers

MERGED_BYTES = 1 << 20
"""Calls are merged into frames of up to this size."""
PAUSE = 0.050
"""How long nothing is written after the broker has said that it is unavailable."""
SWEEP_GAP = 0.010
"""A sweep visits every call, so sweeps are at least this far apart."""
RELEASE_SECONDS = 10
"""The time in which unwanted messages are worth releasing."""


class Dispatcher:
    def __init__(self, url: str) -> None:
        self.next_sweep = math.inf
        """When `sweep` is due. No call runs out of time much before this."""
        self._backlogs = [Backlog(call_class) for call_class in CallClass]
        self._sends = self._backlogs[CallClass.SEND]
        self._waiting_sends = self._backlogs[CallClass.WAITING_SEND]
        self._may_have_backlog = False
        """Saves most steps a look at each backlog."""
        self._unanswered: dict[int, Exchange] = {}
        self._to_cancel: list[int] = []
        self._producers = Producers()
        self._last_id = 0
        self._welcome = wire.Welcome()
        self._version = self._credit = 0
        self._paused_until = 0.0
        self._silence = f"the broker at {url} did not answer in time"
        self._trouble = self._silence
        """Why a call that runs out of time was not answered."""

    @property
    def is_busy(self) -> bool:
        if self._unanswered:
            return True
        return self._may_have_backlog and any(it.calls or it.repeats for it in self._backlogs)

    def submit(self, call: Call) -> None:
        self.next_sweep = min(self.next_sweep, call.deadline)
        self._backlogs[call.call_class].calls.append(call)
        self._may_have_backlog = True

    def abandon(self, call: Call, now: float) -> None:
        """Its caller has gone. Withdraws it, or ends its wait, or releases what it has leased."""
        call.is_abandoned = True
        if isinstance(call.outcome, wire.BrokerFrame):
            self._release(call, call.outcome, now)
        elif call.exchange is None or call.exchange.written_at is None:
            self.next_sweep = min(self.next_sweep, now + SWEEP_GAP)
        elif call.exchange.should_cancel():
            self._to_cancel.append(call.exchange.id)

    def adopt(self, calls: list[Call], cause: Error) -> None:
        """Takes over the calls of a dispatcher whose own state can no longer be trusted."""
        for exchange in {call.exchange for call in calls if call.exchange is not None}:
            # The identity stays as it was last written, which the broker still honours.
            exchange.producer = None
            exchange.claim_calls()
            self._unanswered[exchange.id] = exchange
            self._last_id = max(self._last_id, exchange.id)
        for call in calls:
            if call.exchange is None:
                self.submit(call)
        self.disconnected(cause)

    def connected(self, welcome: wire.Welcome) -> None:
        self._welcome, self._version = welcome, welcome.version
        self._credit = welcome.send_credit_bytes
        self._paused_until = 0.0
        self._trouble = self._silence

    def disconnected(self, cause: Error) -> None:
        """The connection has ended, or a new one could not be made."""
        self._to_cancel.clear()
        for exchange in self._take_unanswered():
            exchange.reply_lost()
            if exchange.first.safe_to_repeat:
                self._repeat(exchange)
            else:
                exchange.give_up(f"{cause.message}; check before you repeat it")
        self._trouble = cause.message
        # Waiting does not bring back a revoked token, so its callers hear at once.
        if isinstance(cause, Unauthenticated):
            self.refuse_all(cause)

    def none_was_read(self) -> None:
        """The broker is ending the connection, and has read none of the unanswered calls."""
        for exchange in self._take_unanswered():
            exchange.turned_away()
            self._repeat(exchange)

    def refuse_all(self, error: Error, classes: Iterable[CallClass] = CallClass) -> None:
        """Fails the calls that wait to be written."""
        for call_class in classes:
            backlog = self._backlogs[call_class]
            while backlog.repeats:
                exchange = backlog.repeats.popleft()
                exchange.refuse(error)
                exchange.end()
            while backlog.calls:
                backlog.calls.popleft().finish(error)

    def end_waits(self, cause: str) -> None:
        """Fails the calls that wait for something, and tells the broker so."""
        self.refuse_all(did_not_happen(cause), WAITING_CLASSES)
        for exchange in self._unanswered.values():
            if exchange.first.call_class in WAITING_CLASSES:
                self._stop_waiting(exchange, cause)

    def ping(self) -> wire.ClientFrame:
        """Nothing waits for its reply, since any bytes at all are a sign of life."""
        self._last_id += 1
        return wire.ClientFrame(id=self._last_id, ping=wire.Ping())

    def frames(self, now: float, send_bytes: int) -> list[wire.ClientFrame]:
        """Every frame that may go now. Sends stop once they have used up `send_bytes`."""
        frames = []
        while self._to_cancel:
            frames.append(wire.ClientFrame(id=self._to_cancel.pop(), cancel=wire.Cancel()))
        if not self._may_have_backlog or now < self._paused_until:
            return frames
        self._may_have_backlog = False
        for backlog in self._backlogs:
            while backlog.calls or backlog.repeats:
                is_held_back = backlog.has_sends and send_bytes <= 0
                if is_held_back or (exchange := self._next_exchange(backlog, now)) is None:
                    self._may_have_backlog = True
                    break
                self._unanswered[exchange.id] = exchange
                backlog.unanswered += 1
                backlog.unanswered_bytes += exchange.size
                frames.append(exchange.write(now))
                if backlog.has_sends:
                    send_bytes -= exchange.size
        return frames

    def _next_exchange(self, backlog: Backlog, now: float) -> Exchange | None:
        """Takes what the class writes next, if that may go now."""
        if backlog.unanswered >= backlog.most_unanswered:
            return None
        room = self._room(backlog)
        while backlog.repeats:
            exchange = backlog.repeats[0]
            if exchange.deadline <= now or not exchange.is_wanted:
                exchange.give_up(self._trouble)
            elif exchange.first.version > self._version:
                exchange.refuse(self._unsupported(exchange.first.version))
            else:
                return backlog.repeats.popleft() if exchange.size <= room else None
            backlog.repeats.popleft().end()
        while backlog.calls:
            call = backlog.calls[0]
            if call.deadline <= now or not call.is_wanted:
                call.finish(did_not_happen(self._trouble))
            elif call.version > self._version:
                call.finish(self._unsupported(call.version))
            elif call.kind == "hello":
                call.finish(wire.BrokerFrame(welcome=self._welcome))
            else:
                producer = self._producers.of(call) if call.kind == "send" else None
                if producer is not None and (call.size > room or not producer.has_room):
                    return None
                calls = backlog.take_frame(now, min(room, self._credit, MERGED_BYTES))
                self._last_id += 1
                return Exchange(self._last_id, calls, producer)
            backlog.calls.popleft()
        return None

    def _room(self, backlog: Backlog) -> int:
        """The largest frame that the send credit lets this class write. One alone has no limit."""
        if not backlog.has_sends:
            return sys.maxsize
        waiting = self._waiting_sends.unanswered_bytes
        spent = waiting + self._sends.unanswered_bytes
        room = self._credit - spent if spent else sys.maxsize
        if waiting and backlog is self._waiting_sends:
            # Sends stuck at one full queue must leave credit for the others.
            return min(room, self._credit // 2 - waiting)
        return room

    def _unsupported(self, needed: int) -> Error:
        """An older broker would ignore the fields that it does not know, and do something else."""
        return Unsupported(
            f"this call needs protocol version {needed}, and the broker (leaseq "
            f"{self._welcome.broker_version:.40}) speaks {self._version}; upgrade it, and every "
            "node of its cluster"
        )

    def on_reply(self, frame: wire.BrokerFrame, now: float) -> None:
        if (exchange := self._unanswered.pop(frame.id, None)) is None:
            return
        first = exchange.first
        backlog = self._backlogs[first.call_class]
        backlog.unanswered -= 1
        backlog.unanswered_bytes -= exchange.size
        reply = error_from_wire(frame.error) if frame.HasField("error") else frame
        if isinstance(reply, Error) and exchange.is_worth_repeating(reply):
            if reply.outcome_unknown:
                exchange.reply_lost()
            else:
                exchange.turned_away()
            self._repeat(exchange)
            self._trouble = reply.message
            self._paused_until = now + PAUSE
            self.next_sweep = min(self.next_sweep, self._paused_until)
            return
        self._trouble = self._silence
        if first.kind == "receive" and not first.is_wanted:
            self._release(first, frame, now)
        exchange.answer(reply)
        exchange.end()

    def sweep(self, now: float) -> None:
        """Fails what has run out of time, and withdraws what nobody waits for."""
        deadlines = [self._paused_until]
        for backlog in self._backlogs:
            repeats, calls = backlog.repeats, backlog.calls
            backlog.repeats, backlog.calls = deque(), deque()
            for exchange in repeats:
                if exchange.deadline > now and exchange.is_wanted:
                    backlog.repeats.append(exchange)
                    deadlines.append(exchange.deadline)
                else:
                    exchange.give_up(self._trouble)
                    exchange.end()
            for call in calls:
                if call.deadline > now and call.is_wanted:
                    backlog.calls.append(call)
                    deadlines.append(call.deadline)
                else:
                    call.finish(did_not_happen(self._trouble))
        for exchange in self._unanswered.values():
            if (deadline := exchange.deadline) > now:
                deadlines.append(deadline)
            else:
                self._stop_waiting(exchange, self._trouble)
        earliest = min((deadline for deadline in deadlines if deadline > now), default=math.inf)
        self.next_sweep = max(earliest, now + SWEEP_GAP)

    def _stop_waiting(self, exchange: Exchange, cause: str) -> None:
        exchange.give_up(cause)
        if exchange.should_cancel():
            self._to_cancel.append(exchange.id)

    def _take_unanswered(self) -> list[Exchange]:
        exchanges = [self._unanswered[id] for id in sorted(self._unanswered)]
        self._unanswered.clear()
        for backlog in self._backlogs:
            backlog.unanswered = backlog.unanswered_bytes = 0
        return exchanges

    def _repeat(self, exchange: Exchange) -> None:
        if exchange.is_wanted:
            self.next_sweep = min(self.next_sweep, exchange.deadline)
            self._backlogs[exchange.first.call_class].repeat(exchange)
            self._may_have_backlog = True
        else:
            exchange.give_up(self._trouble)
            exchange.end()

    def _release(self, call: Call, reply: wire.BrokerFrame, now: float) -> None:
        """Releases any messages in a reply that nobody will see. Failing that, their leases end."""
        if receipts := [message.receipt for message in reply.received.messages]:
            request = wire.Release(queue=call.frame.receive.queue, receipts=receipts)
            release = Call(wire.ClientFrame(release=request), "results")
            release.deadline = now + RELEASE_SECONDS
            self.submit(release)
