"""The nodes of a cluster."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from .. import _wire as wire
from .._connection.call import Call
from .caller import Caller

NodeRole: TypeAlias = Literal["leader", "follower", "learner"]

_VOTERS: dict[int, NodeRole] = {
    wire.NODE_ROLE_LEADER: "leader",
    wire.NODE_ROLE_FOLLOWER: "follower",
}


@dataclass(frozen=True, slots=True)
class Node:
    """One broker of a cluster."""

    id: int
    address: str
    role: NodeRole
    lag_commits: int | None
    """How many of the leader's commits it lacks. Only a leader knows."""
    trouble: str | None
    """What is wrong with it, for people."""
    release: str | None
    """The version of leaseq that it runs, if the node that answered could find out."""


@dataclass(frozen=True, slots=True)
class Cluster:
    """A cluster, as one of its nodes sees it."""

    id: int | None
    """None until it has formed."""
    answered_by: int
    term: int
    """Rises with each election."""
    nodes: list[Node]
    format: int
    """The data format in force."""

    @property
    def leader(self) -> Node | None:
        """None during an election, or if the node that answered is cut off from a majority."""
        return next((node for node in self.nodes if node.role == "leader"), None)


class ClusterCalls(Caller):
    async def cluster(self) -> Cluster:
        """The nodes and how they are doing. A single broker answers `Unsupported`."""
        frame = wire.ClientFrame(get_cluster=wire.GetCluster())
        return await self._call_for_cluster(Call(frame, "cluster"))

    async def add_node(self, id: int, address: str) -> Cluster:
        """Takes in a node that is running at `HOST:PORT`, or notes its new address or folder."""
        frame = wire.ClientFrame(add_node=wire.AddNode(id=id, address=address))
        return await self._call_for_cluster(Call(frame, "cluster"))

    async def remove_node(self, id: int) -> Cluster:
        """Takes a node out, unless that would leave no majority running."""
        frame = wire.ClientFrame(remove_node=wire.RemoveNode(id=id))
        return await self._call_for_cluster(Call(frame, "cluster", safe_to_repeat=False))

    async def _call_for_cluster(self, call: Call) -> Cluster:
        cluster = (await self._call(call)).cluster
        nodes = [_node_from_wire(node) for node in cluster.nodes]
        # A broker of protocol version 1 names no format, and has the first.
        format = max(cluster.format, 1)
        return Cluster(cluster.id or None, cluster.answered_by, cluster.term, nodes, format)


def _node_from_wire(node: wire.Node) -> Node:
    return Node(
        id=node.id,
        address=node.address,
        role=_VOTERS.get(node.role, "learner"),
        lag_commits=node.lag_commits if node.HasField("lag_commits") else None,
        trouble=node.trouble or None,
        release=node.release or None,
    )
