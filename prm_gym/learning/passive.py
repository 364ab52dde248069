"""Learning from episodes that were not steered (Velasquez et al., section 6 and Algorithm 5)."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from numbers import Integral
from os import PathLike
from typing import Any

import gymnasium as gym
import numpy as np

from prm_gym.agents.episodes import play
from prm_gym.errors import LabelError, PRMGymError, suggestion
from prm_gym.learning.explanation import Explanation
from prm_gym.learning.hypothesis import Hypothesis
from prm_gym.learning.merge.fitting import Fit
from prm_gym.learning.recorder import MAX_LETTERS
from prm_gym.learning.statistics import Counts
from prm_gym.learning.unfolding import unfolded
from prm_gym.machine.labels import Labels, as_labels, check_propositions, labels_in
from prm_gym.machine.traces import Bins, TraceLog, Traces
from prm_gym.planning.protocols import Policy
from prm_gym.wrappers.label import declared_propositions

MAX_COPIES = 128
MAX_BATCH_VALUES = 200_000
SAMPLE_STEPS = 50_000


def explain_policy(
    env: gym.Env,
    policy: Policy,
    episodes: int = 10_000,
    propositions: Iterable[str] | None = None,
    seed: int = 0,
    *,
    bins: Bins = None,
    copies: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> Explanation:
    """Run a policy, and show as a small machine what it is rewarded for and how often that fails.

    Ctrl-C ends the episodes early, and explains those that are finished.

    Args:
        env: The env, wrapped as the policy expects it.
        policy: A function of the observation, or a model with SB3's `predict`, asked greedily.
        episodes: How many to play.
        propositions: Look only at these, and ignore other labels.
        seed: Fixes the env's randomness.
        bins: Round each reward to a multiple of this number, or to the nearest of these values.
        copies: How many copies of the env to step side by side. By default a model predicts for
            many at once, and a function, which may keep a memory of its own, plays on one.
        progress: Called after each episode, with the number so far.

    Example:
        >>> env = gym.make("prm_gym:ProbOffice-v0")
        >>> always_right = explain_policy(env, lambda cell: 1, episodes=100)
        >>> print(always_right.machine)
        In q0 (the start):
          if decoration: end (end)
        >>> ("q0", frozenset({"coffee"})) in always_right.unknown
        True
    """
    if not isinstance(env, gym.Env):
        raise PRMGymError(f"expected a single Gymnasium env, as gym.make gives, not {env!r}")
    copies = _copies_for(env, policy) if copies is None else copies
    for name, count in ("episodes", episodes), ("copies", copies):
        if not (isinstance(count, Integral) and count >= 1):
            raise PRMGymError(f"{name} must be a whole number from 1 up, not {count!r}")
    declared = declared_propositions(env)
    watched = None if propositions is None else as_labels(propositions)
    if watched is not None and declared is not None:
        check_propositions(watched, declared)

    log, interrupted = TraceLog(bins), False
    try:
        for episode in play(env, policy, episodes, seed, copies):
            ends = [False] * (len(episode.rewards) - 1) + [episode.terminated]
            log.append(list(map(log.number, map(_labels, episode.infos), episode.rewards, ends)))
            if progress:
                progress(len(log))
    except KeyboardInterrupt:
        if not len(log):
            raise
        interrupted = True
    traces = log.traces() if watched is None else log.traces().restricted(watched)
    return _explained(traces, (declared or ()) if watched is None else watched, interrupted)


def learn_from_traces(
    traces: Traces | str | PathLike[str] | Iterable[Iterable[Sequence[Any]]],
    propositions: Iterable[str] | None = None,
    *,
    bins: Bins = None,
) -> Explanation:
    """The machine that logged episodes show, with the evidence for each of its edges.

    Args:
        traces: Episodes of `(labels, reward, terminated)` steps, or the path of a trace file.
        propositions: Look only at these, and ignore other labels.
        bins: Round each reward to a multiple of this number, or to the nearest of these values.

    Example:
        >>> coffee = ({"coffee"}, 0, False)
        >>> paid, unpaid = ({"office"}, 1, True), ({"office"}, 0, True)
        >>> print(learn_from_traces([[coffee, paid]] * 9 + [[coffee, unpaid]]).machine)
        In q0 (the start):
          if coffee: go to q1
        In q1:
          if office: with probability 0.9, pay 1 and end (end)
                     with probability 0.1, end (end)
    """
    if isinstance(traces, str | PathLike):
        traces = Traces.load(traces, bins)
    elif not isinstance(traces, Iterable):
        raise PRMGymError(f"traces are a list of episodes or the path of a file, not {traces!r}")
    elif bins is not None or not isinstance(traces, Traces):
        traces = Traces.from_episodes(traces, bins)
    if propositions is None:
        return _explained(traces, ())
    watched, seen = as_labels(propositions), frozenset().union(*traces.letters)
    # One name that never occurs may be an event that the policy avoids, and is reported as such.
    if watched and seen and not watched & seen:
        name = min(watched)
        raise LabelError(f"the traces have no proposition {name!r}: {suggestion(name, seen)}")
    return _explained(traces.restricted(watched), watched)


def _explained(traces: Traces, names: Collection[str], interrupted: bool = False) -> Explanation:
    if not len(traces.steps):
        raise PRMGymError("the traces hold no steps, so there is nothing to explain")
    if len(traces.letters) > MAX_LETTERS:
        raise PRMGymError(
            f"the traces have more than {MAX_LETTERS} different label sets, too many for a machine "
            "that can be read: name those that matter with propositions= (--propositions)"
        )

    def explanation(smallest: Hypothesis) -> Explanation:
        shown = unfolded(Counts.of(smallest, traces))
        return Explanation.of_traces(Counts.of(shown, traces), names, interrupted)

    if len(traces.steps) < 2 * SAMPLE_STEPS:
        return explanation(Fit(traces).hypothesis)
    # The search is the costly part. A sample mostly shows the structure, and all steps mend it.
    every = len(traces.steps) // SAMPLE_STEPS
    sampled = np.repeat(np.arange(len(traces)) % every == 0, np.diff(traces.starts))
    smallest = Fit(traces, Fit(traces.filtered(sampled)).hypothesis, thorough=False).hypothesis
    quick = explanation(smallest)
    return quick if quick.audit.passed else explanation(Fit(traces, smallest).hypothesis)


def _labels(info: dict[str, Any]) -> Labels:
    labels = info.get("labels")
    return labels if type(labels) is frozenset else labels_in(info)


def _copies_for(env: gym.Env, policy: Policy) -> int:
    """Many, if the policy predicts in batches and the env can be copied; else one."""
    if not hasattr(policy, "predict") or env.render_mode == "human":
        return 1
    try:
        copy.deepcopy(env)
    except Exception:  # An env that holds a socket or a simulator can refuse in any way.
        return 1
    # Each copy keeps its episode's observations, which for images soon fill the memory.
    space = env.observation_space
    parts = space.values() if isinstance(space, gym.spaces.Dict) else [space]
    size = sum(math.prod(part.shape or ()) for part in parts)
    return min(MAX_COPIES, 1 + MAX_BATCH_VALUES // size)
