"""The parts that a machine is written in."""

from typing import NamedTuple

from prm_gym.machine.guards import Formula


class Edge(NamedTuple):
    """In state `source`, when the guard `when` fires: go to `target` and pay `reward`.

    Edges with the same source and guard form one joint distribution over target and
    reward, in which this edge has probability `p`.
    """

    source: str
    when: str
    target: str
    reward: float = 0.0
    p: float = 1.0


class Outcome(NamedTuple):
    """One thing that a step of a machine can do, and its probability."""

    p: float
    target: str
    reward: float


class Rule(NamedTuple):
    """A guard of one state, with the edges that share it, as indices into `PRM.edges`."""

    guard: Formula
    edges: tuple[int, ...]
