"""Every call, written once, as coroutines that await nothing but the methods of `Caller`.

`AsyncClient` has them as its methods. For `Client`, `Caller` blocks and never suspends, so the same
coroutines run to their end without an event loop.
"""

from .backup import BackupCalls
from .cluster import ClusterCalls
from .flow import FlowCalls
from .follow import FollowCalls
from .group import GroupCalls
from .peek import PeekCalls
from .queue import QueueCalls
from .receive import ReceiveCalls
from .redrive import RedriveCalls
from .schedule import ScheduleCalls
from .send import SendCalls
from .ticket import TicketCalls


class Calls(
    SendCalls,
    ReceiveCalls,
    FollowCalls,
    QueueCalls,
    GroupCalls,
    PeekCalls,
    RedriveCalls,
    ScheduleCalls,
    FlowCalls,
    TicketCalls,
    BackupCalls,
    ClusterCalls,
):
    """The calls of all the modules beside this one."""
