"""Tasks, workers and clients for the leaseq work-queue broker."""

from . import errors
from ._calls.backup import BackupChunk
from ._calls.cluster import Cluster, Node
from ._calls.follow import MessageCancelled, MessageRescheduled
from ._calls.handle import AsyncMessageHandle, NoResult
from ._calls.lease import Acked, Extended
from ._calls.message import Delivery, Failure, Message, State, Status
from ._calls.new_message import MessageOptions, NewMessage, Unique
from ._calls.peek import FailureSummary, Filter, Page, Purged, ReasonCount
from ._calls.queue import Forecast, Ledger, Queue, QueueStats
from ._calls.receive import AckedAndReceived
from ._calls.redrive import Redrive
from ._calls.send import AckedAndSent, Sent
from ._calls.settings import QueueSettings, Rate
from ._calls.ticket import Line, Place, Turn
from ._client import AsyncClient, Client, MessageHandle
from ._connection.endpoint import BrokerInfo, ClientOptions
from ._values import Duration
from .errors import Error

__all__ = [
    "Acked",
    "AckedAndReceived",
    "AckedAndSent",
    "AsyncClient",
    "AsyncMessageHandle",
    "BackupChunk",
    "BrokerInfo",
    "Client",
    "ClientOptions",
    "Cluster",
    "Delivery",
    "Duration",
    "Error",
    "Extended",
    "Failure",
    "FailureSummary",
    "Filter",
    "Forecast",
    "Ledger",
    "Line",
    "Message",
    "MessageCancelled",
    "MessageHandle",
    "MessageOptions",
    "MessageRescheduled",
    "NewMessage",
    "NoResult",
    "Node",
    "Page",
    "Place",
    "Purged",
    "Queue",
    "QueueSettings",
    "QueueStats",
    "Rate",
    "ReasonCount",
    "Redrive",
    "Sent",
    "State",
    "Status",
    "Turn",
    "Unique",
    "errors",
]
