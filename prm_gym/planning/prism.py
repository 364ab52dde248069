"""A product in PRISM's language, which the model checkers PRISM and Storm read.

The world and the machine are a module each, so the text grows with their sum. The machine reads
the labels that the world has drawn, so a third module splits an env step into two transitions:
an action, then `read`.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator

import gymnasium as gym
import numpy as np

from prm_gym.machine.guards import Formula
from prm_gym.machine.prm import PRM
from prm_gym.planning.model import TabularModel
from prm_gym.planning.planner import Planner
from prm_gym.planning.worlds import check_starts

NEGLIGIBLE = 1e-12
UNDISCOUNTED_STEPS = 10_000

HEADER = """\
// The product of a world and a probabilistic reward machine, without a time limit.
// An env step is two transitions: an action moves the world, then the machine reads its labels.
// The optimal expected return{span}:
//   R{{"return"}}max=? [ C{bound} ]
// At gamma 1, the best chance of success:
//   Pmax=? [ F "accepting" ]
mdp

// To discount, an episode goes on after each step with this probability.
const double gamma = {gamma!r};

const int STARTING = 0;
const int ACTING = 1;
const int READING = 2;
const int STOPPED = 3;

formula ended = turn=STOPPED | (turn=ACTING & (world_ended | machine_ended));
label "ended" = ended;
label "accepting" = machine_accepts;"""


def to_prism(env: gym.Env, gamma: float = 1.0) -> str:
    """The MDP that `Planner(env, gamma)` solves, as the text of a PRISM model.

    It has the reward structure `return`, and the labels `ended`, `accepting`, `in_STATE` for each
    machine state and `on_NAME` for each proposition of the latest step. In those, any character
    but an ASCII letter or digit becomes `_`; a comment beside each label has the true name. The
    first comment gives the property that asks for the optimal return.

    Args:
        env: A `PRMWrapper`, as for `Planner`. Where layouts change, the present one is written.
        gamma: The discount. Below 1 it is a chance to stop, which lowers probabilities too.

    Example:
        >>> from prm_gym import PRMWrapper
        >>> text = to_prism(PRMWrapper(gym.make("ProbOffice-v0")))
        >>> print(next(line for line in text.splitlines() if "0.9" in line).strip())
        [read] state=0 & rule_0=1 -> 0.9:(state'=2) + 0.1:(state'=3);
    """
    solution = Planner(env, gamma).solution()
    model, machine = solution.model, solution.machine
    check_starts(model)
    propositions = _identifiers("on_", sorted(machine.propositions.union(*model.letters)))
    of_world = (model.probability * solution.product.world_reward).sum(axis=2)
    sections = (
        [_header(float(gamma), costs=min(of_world.min(), solution.product.reward.min()) < 0)],
        _propositions(model, propositions),
        _states(machine, propositions),
        _turns(model.probability.shape[1]),
        _world(model),
        _machine(machine),
        _rewards(machine, of_world),
    )
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _header(gamma: float, costs: bool) -> str:
    """With costs, Storm refuses or misjudges an unbounded sum, so a bounded one is asked for."""
    if not costs:
        return HEADER.format(gamma=gamma, span="", bound="")
    steps = UNDISCOUNTED_STEPS if gamma == 1 else 1 + int(math.log(NEGLIGIBLE, gamma or NEGLIGIBLE))
    span = f" of the first {steps} steps (sums of negative rewards need a bound)"
    return HEADER.format(gamma=gamma, span=span, bound=f"<={1 + 2 * steps}")


def _identifiers(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """A distinct identifier for each name. A name that is fit to be one keeps its own."""
    wanted = {name: prefix + re.sub(r"[^A-Za-z0-9]", "_", name) for name in names}
    taken = {word for name, word in wanted.items() if word == prefix + name}
    for number, (name, word) in enumerate(wanted.items()):
        if word != prefix + name:
            while word in taken:
                word += f"_{number}"
            taken.add(word)
            wanted[name] = word
    return wanted


def _propositions(model: TabularModel, identifiers: dict[str, str]) -> Iterator[str]:
    holding: dict[str, list[str]] = {name: [] for name in identifiers}
    for number, letter in enumerate(model.letters):
        for name in letter:
            holding[name].append(f"letter={number}")
    for name, word in identifiers.items():
        yield f"formula {word} = {' | '.join(holding[name]) or 'false'};"
        yield f'label "{word}" = {word}; // {json.dumps(name)}'


def _states(machine: PRM, propositions: dict[str, str]) -> Iterator[str]:
    """Each state's label, and the number of its first guard that holds."""
    for state, (name, word) in enumerate(_identifiers("in_", machine.states).items()):
        yield f'label "{word}" = state={state}; // {json.dumps(name)}'
        if not machine.tables.terminal[state]:
            tests = [_expression(guard, propositions) for guard in machine.tables.guards[state]]
            cases = "".join(f"{test} ? {number} : (" for number, test in enumerate(tests))
            yield f"formula rule_{state} = {cases}{len(tests)}{')' * len(tests)};"


def _expression(guard: Formula, propositions: dict[str, str]) -> str:
    if isinstance(guard, bool):
        return str(guard).lower()
    if isinstance(guard, str):
        return propositions[guard]
    operator, *operands = guard
    parts = [_expression(operand, propositions) for operand in operands]
    if operator == "not":
        return f"(!{parts[0]})"
    return "(" + (" & " if operator == "and" else " | ").join(parts) + ")"


def _turns(actions: int) -> Iterator[str]:
    yield "module turns"
    yield "  turn : [0..3] init STARTING;"
    yield "  [begin] turn=STARTING -> (turn'=ACTING);"
    for action in range(actions):
        yield f"  [action_{action}] turn=ACTING & !ended -> (turn'=READING);"
    yield "  [read] turn=READING -> gamma:(turn'=ACTING) + (1-gamma):(turn'=STOPPED);"
    yield "  [rest] ended -> true;"
    yield "endmodule"


def _distribution(outcomes: Iterable[tuple[float, str]]) -> str:
    chances: dict[str, float] = {}
    for p, update in outcomes:
        if p > 0:
            chances[update] = chances.get(update, 0.0) + p
    if len(chances) == 1:
        return next(iter(chances))
    return " + ".join(f"{p!r}:{update}" for update, p in chances.items())


def _world(model: TabularModel) -> Iterator[str]:
    states, actions, _ = model.probability.shape
    yield "module world"
    yield f"  place : [0..{max(states - 1, 1)}] init {model.start.argmax()};"
    yield f"  letter : [-1..{len(model.letters) - 1}] init -1; // The latest step's label set."
    yield "  world_ended : bool init false;"
    starts = ((p, f"(place'={state})") for state, p in enumerate(model.start.tolist()))
    yield f"  [begin] true -> {_distribution(starts)};"
    tables = model.probability, model.next_state, model.letter, model.ends
    rows = zip(*(table.reshape(states * actions, -1).tolist() for table in tables), strict=True)
    for (state, action), row in zip(np.ndindex(states, actions), rows, strict=True):
        outcomes = (
            (p, f"(place'={there})&(letter'={letter})" + "&(world_ended'=true)" * ends)
            for p, there, letter, ends in zip(*row, strict=True)
        )
        yield f"  [action_{action}] place={state} -> {_distribution(outcomes)};"
    yield "endmodule"


def _branches(machine: PRM) -> Iterator[tuple[str, int, list[tuple[float, int, float]]]]:
    """For each rule of each working state: its command's start, the state, and its outcomes."""
    for state, branches in enumerate(machine.tables.branches):
        if not machine.tables.terminal[state]:
            for number, branch in enumerate(branches):
                moves = zip(branch.probabilities, branch.moves, strict=True)
                outcomes = [(p, target, reward) for p, (target, reward, _) in moves]
                yield f"  [read] state={state} & rule_{state}={number}", state, outcomes


def _machine(machine: PRM) -> Iterator[str]:
    tables = machine.tables
    accepts = [str(accepting).lower() for accepting in tables.accepting]

    def update(state: int, target: int) -> str:
        text = f"(state'={target})" + "&(machine_ended'=true)" * tables.terminal[target]
        changes = accepts[state] != accepts[target]
        return text + f"&(machine_accepts'={accepts[target]})" * changes

    yield "module machine"
    yield f"  state : [0..{max(len(machine.states) - 1, 1)}] init {tables.initial};"
    yield "  machine_ended : bool init false;"
    yield f"  machine_accepts : bool init {accepts[tables.initial]};"
    for command, state, outcomes in _branches(machine):
        updates = ((p, update(state, target)) for p, target, _ in outcomes)
        yield f"{command} -> {_distribution(updates)};"
    yield "endmodule"


def _rewards(machine: PRM, of_world: np.ndarray) -> Iterator[str]:
    """PRISM pays for a choice, not for its outcome, so each reward is a mean over outcomes."""
    yield 'rewards "return"'
    yield "  [rest] true : 0;"  # A structure may not be empty.
    for state, action in np.argwhere(of_world).tolist():
        yield f"  [action_{action}] place={state} : {float(of_world[state, action])!r};"
    for command, _, outcomes in _branches(machine):
        if mean := sum(p * reward for p, _, reward in outcomes):
            yield f"{command} : {mean!r};"
    yield "endrewards"
