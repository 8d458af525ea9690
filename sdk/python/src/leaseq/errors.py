"""The errors of the clients: one class for each of the protocol's codes.

Two of them say that no answer came. After `Unavailable` the call did not happen, and after
`OutcomeUnknown` it may have.
"""


class Error(Exception):
    """A refusal or a failure: a code for programs and a sentence for people.

    A code from a newer broker has no class of its own, and is raised as this one.
    """

    code: str = "other"
    """Stable and snake_case, such as `queue_not_found`."""
    outcome_unknown: bool = False
    """True if the call may have happened all the same; false if it certainly did not."""
    retryable: bool = False
    """Whether the same call may succeed later."""
    retry_after: float | None = None
    """The broker's hint of when to retry, in seconds."""
    leader: str | None = None
    """Where the leader is, if this came from a cluster's node that follows one."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message
        """The cause and the remedy."""

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class InvalidArgument(Error, ValueError):
    """A name, duration, setting or option is out of range."""

    code = "invalid_argument"


class BadFrame(Error):
    """The bytes on the socket are not a leaseq frame."""

    code = "bad_frame"


class FrameTooLarge(Error):
    """A frame is over the limit."""

    code = "frame_too_large"


class Unsupported(Error):
    """The call needs a newer broker, or a newer data format than its cluster has yet."""

    code = "unsupported"


class Unauthenticated(Error):
    """The broker needs a token or a client certificate, and got none that it knows."""

    code = "unauthenticated"


class Forbidden(Error):
    """The token lacks the right that the call needs."""

    code = "forbidden"


class BatchTooLarge(Error):
    """A call has too many entries."""

    code = "batch_too_large"


class MessageTooLarge(Error):
    """A body, its headers, a result or a progress is over the limit."""

    code = "message_too_large"


class QueueNotFound(Error):
    """No queue has this name."""

    code = "queue_not_found"


class QueueExists(Error):
    """The queue exists with other settings."""

    code = "queue_exists"


class QueueInUse(Error):
    """The queue is another queue's dead-letter queue, a schedule sends to it, or it has tickets."""

    code = "queue_in_use"


class QueueFull(Error):
    """The queue is at `max_messages` or `max_bytes`, or the group at `max_messages_per_group`."""

    code = "queue_full"
    retryable = True


class StorageFull(Error):
    """The broker's disk is nearly full."""

    code = "storage_full"
    retryable = True


class TooManyCopies(Error):
    """The unique key or the job already has as many copies as the call allows."""

    code = "too_many_copies"
    retryable = True


class TooManyKeys(Error):
    """The broker remembers as many idempotency keys as it may."""

    code = "too_many_keys"
    retryable = True


class TooManyQueues(Error):
    """The broker has as many queues as it may."""

    code = "too_many_queues"


class TooManyTickets(Error):
    """The queue or the broker has as many tickets as it may."""

    code = "too_many_tickets"
    retryable = True


class TooManyConnections(Error):
    """The broker has as many connections as it may."""

    code = "too_many_connections"
    retryable = True


class InvalidReceipt(Error):
    """This broker never gave out that receipt."""

    code = "invalid_receipt"


class StaleReceipt(Error):
    """The receipt has ended: its message was handed back, delivered again, moved or removed."""

    code = "stale_receipt"


class ReceiptExpired(Error):
    """The message is gone, too long ago to say how."""

    code = "receipt_expired"


class LeaseLimit(Error):
    """The lease ran out, and the queue's limits leave no room to renew it."""

    code = "lease_limit"
    retryable = True


class StaleTicket(Error):
    """The ticket has lapsed or was returned."""

    code = "stale_ticket"


class RedriveNotFound(Error):
    """No redrive has this id."""

    code = "redrive_not_found"


class TooManyBackups(Error):
    """As many backups are running as may."""

    code = "too_many_backups"
    retryable = True


class BackupInterrupted(Error):
    """The backup ended before it was all read, and cannot go on."""

    code = "backup_interrupted"


class MembershipRefused(Error):
    """The node cannot be added to the cluster or removed from it."""

    code = "membership_refused"


class Overloaded(Error):
    """Too much is waiting on the broker just now."""

    code = "overloaded"
    retryable = True


class Unavailable(Error):
    """The broker could not be reached, is starting or stopping, or does not lead its cluster."""

    code = "unavailable"
    retryable = True


class OutcomeUnknown(Error):
    """The call was made but its reply was lost, so it may or may not have happened."""

    code = "outcome_unknown"
    retryable = True
    outcome_unknown = True


class StorageFailed(Error):
    """The broker could not read its own data."""

    code = "storage_failed"


class MessageNotFound(Error):
    """The queue does not have that message, as unfinished, finished or a dead letter."""

    code = "message_not_found"


class MessageEnded(Error):
    """The message has ended already."""

    code = "message_ended"


class MessageNotWaiting(Error):
    """The message is leased or held, and so cannot be rescheduled."""

    code = "message_not_waiting"


class NoRetention(Error):
    """The queue keeps no finished messages, so a result has nowhere to stay."""

    code = "no_retention"


class ScheduleNotFound(Error):
    """No schedule has this name."""

    code = "schedule_not_found"


class ScheduleExists(Error):
    """The schedule exists with other settings."""

    code = "schedule_exists"


class TooManySchedules(Error):
    """The broker has as many schedules as it may, or no memory for another."""

    code = "too_many_schedules"


class FlowNotFound(Error):
    """No flow has this id, or it ended too long ago."""

    code = "flow_not_found"


class FlowSealed(Error):
    """The flow takes no new member: it is sealed or cancelled, or has ended."""

    code = "flow_sealed"


class FlowEnded(Error):
    """The flow has ended already."""

    code = "flow_ended"


class TooManyFlows(Error):
    """The broker has no memory for another flow with that closing queue."""

    code = "too_many_flows"
    retryable = True


class TooManyOverrides(Error):
    """The queue has as many groups with overrides as it may, or no memory for another or a pause."""

    code = "too_many_overrides"
