"""An env in which the task is to produce a word."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import gymnasium as gym

from prm_gym.errors import PRMGymError
from prm_gym.machine.labels import Labels, check_propositions, labels_in
from prm_gym.machine.prm import PRM
from prm_gym.machine.query import Word, as_letters, query_machine
from prm_gym.machine.tables import Tables
from prm_gym.wrappers.label import declared_propositions
from prm_gym.wrappers.observations import encoding_for
from prm_gym.wrappers.product import PRMWrapper

SLOTS = 16

NOTHING_WANTED = 0
"""The slot that shows once a query is over. Letter `n` shows in slot `n + 1`."""


@lru_cache(maxsize=4096)
def _compiled(word: tuple[Labels, ...], strict: bool, names: Labels) -> tuple[PRM, Tables]:
    """The query machine, and its tables without endings: a step may yet be judged again."""
    machine = query_machine(word, strict, names)
    return machine, machine.replaced(terminal=()).tables


class MembershipQueryWrapper(PRMWrapper):
    """Pays 1 for each letter of a word in turn, and ends the episode after the last.

    The observation shows the wanted letter where `PRMWrapper` shows a state, so one agent can
    serve all words. The env's own task goes on: it can end the episode, and its reward is in
    `info["env_reward"]`. `info["is_success"]` says whether the whole word has been produced.

    Args:
        env: An env that puts a set of proposition names in `info["labels"]`.
        word: The letters. Each is a label set, or a name that stands for the set of just it.
        strict: Whether any other labelled step ends the episode. Definition 8 ignores them.
        slots: The size of the observation's last part. Slot 0 means that nothing is wanted, and
            letters take the others in the order in which words bring them up.
        letters: The letters of slots 1, 2, ..., fixed in advance. Copies of an env that serve
            one agent with different words need this to agree.

    Example:
        >>> env = MembershipQueryWrapper(gym.make("ProbOffice-v0"), ["a", "coffee"])
        >>> env.reset(seed=0)[0].tolist()
        [14, 1]
        >>> observation, reward, *_, info = env.step(3)
        >>> observation.tolist(), reward, info["env_reward"]
        ([13, 2], 1.0, 0.0)
        >>> env.reset(options={"word": ["coffee", "office"]})[0].tolist()
        [14, 2]
    """

    def __init__(
        self,
        env: gym.Env,
        word: Word,
        strict: bool = False,
        slots: int = SLOTS,
        letters: Word = (),
    ) -> None:
        word, letters = as_letters(word), as_letters(letters)
        gym.utils.RecordConstructorArgs.__init__(
            self, word=word, strict=strict, slots=slots, letters=letters
        )
        super().__init__(env, query_machine(word, strict), reward="sum", observe="none")
        if not isinstance(slots, int) or slots < 2:
            raise PRMGymError(f"slots must be a whole number of at least 2, not {slots!r}")
        self.strict, self.slots = bool(strict), slots
        self._shown = encoding_for(env.observation_space, slots, "state")
        self.observation_space = self._shown.space
        self._declared = declared_propositions(env)
        self._names = frozenset(self._declared or ())
        self._slot_of: dict[Labels, int] = {}
        self._assign(letters)
        self.set_word(word)
        self.word = word

    @property
    def letters(self) -> list[Labels]:
        """The letters of slots 1, 2, ... so far."""
        return list(self._slot_of)

    def set_word(self, word: Word) -> None:
        """Ask for another word from the next reset on, as `reset(options={"word": ...})` does."""
        letters = as_letters(word)
        _compiled(letters, self.strict, self._names)
        self._assign(letters)
        self._next_word = letters

    def _assign(self, letters: Iterable[Labels]) -> None:
        new = [letter for letter in dict.fromkeys(letters) if letter not in self._slot_of]
        if self._declared is not None:
            check_propositions(frozenset().union(*new), self._declared)
        if (needed := len(self._slot_of) + len(new) + 1) > self.slots:
            raise PRMGymError(
                f"{needed - 1} different letters do not fit in {self.slots} slots: "
                f"pass slots={needed} or more"
            )
        for letter in new:
            self._slot_of[letter] = len(self._slot_of) + 1

    def _observed(self, observation: Any) -> Any:
        over = self._state >= len(self.word)
        slot = NOTHING_WANTED if over else self._slot_of[self.word[self._state]]
        return self._shown.join(observation, slot)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start the word again, or the one in `options["word"]`."""
        if options and "word" in options:
            self.set_word(options["word"])
            options = {key: value for key, value in options.items() if key != "word"} or None
        self.word = self._next_word
        self.machine, self._tables = _compiled(self.word, self.strict, self._names)
        observation, info = super().reset(seed=seed, options=options)
        return self._observed(observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Step the env, and pay 1 if the step had the wanted letter."""
        before = self._state
        observation, _, terminated, truncated, info = super().step(action)
        if not self._names.issuperset(info["labels"]):
            # Guards can only rule out names that they know, so a new name needs a new machine.
            self._names |= (labels := labels_in(info))
            self.machine, self._tables = _compiled(self.word, self.strict, self._names)
            self._state = self._tables.step(before, labels, self._rng)[0]
            info["machine_state"] = self.machine_state
        length = len(self.word)
        info["is_success"] = self._state == length
        reward = float(before < self._state <= length)
        ended = terminated or self._state >= length
        return self._observed(observation), reward, ended, truncated, info
