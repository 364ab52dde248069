"""The methods and teachers that can be chosen by name. Each is imported only when chosen."""

from contextlib import suppress
from importlib import import_module

import gymnasium as gym
import numpy as np

from prm_gym.errors import PRMGymError, check_choice
from prm_gym.learning.hypothesis import Method
from prm_gym.learning.queries import Teacher
from prm_gym.learning.recorder import Recorder
from prm_gym.learning.teachers.planning import Unmappable

METHODS = {"merge": ("merge.method", "Merge"), "lstar": ("lstar", "LStar")}
TEACHERS = {
    "planning": ("teachers.planning", "PlanningTeacher"),
    "q-learning": ("teachers.q_learning", "QLearningTeacher"),
}
ALGORITHMS = ("a2c", "ddpg", "dqn", "ppo", "sac", "td3")


def _load(module: str, name: str) -> type:
    return getattr(import_module(f"prm_gym.learning.{module}"), name)


def chosen_method(method: str | Method) -> Method:
    """The method that a name stands for, or the method given."""
    if isinstance(method, Method) and not isinstance(method, type):
        return method
    check_choice("method", method, METHODS)
    return _load(*METHODS[str(method)])()


def started_teacher(
    teacher: str | Teacher | None, recorder: Recorder, rng: np.random.Generator
) -> Teacher:
    """The teacher given or named, or else the best for the env, ready to answer queries."""
    if teacher is None:
        # Only the attempt shows whether observations repeat: a grid may come as a Box of floats.
        with suppress(Unmappable):
            return started_teacher("planning", recorder, rng)
        teacher = _algorithm_for(recorder.env.action_space)
    if isinstance(teacher, str):
        teacher = _named(teacher.lower())
    elif isinstance(teacher, type) or not isinstance(teacher, Teacher):
        raise PRMGymError(
            "a teacher is a name, or an object with the methods start and answer, such as "
            f"PlanningTeacher() or SB3Teacher(DQN); not {teacher!r}"
        )
    teacher.start(recorder, rng)
    return teacher


def _named(name: str) -> Teacher:
    check_choice("teacher", name, [*TEACHERS, *ALGORITHMS])
    if name in TEACHERS:
        return _load(*TEACHERS[name])()
    algorithm = getattr(import_module("stable_baselines3"), name.upper())
    return _load("teachers.sb3", "SB3Teacher")(algorithm)


def _algorithm_for(actions: gym.Space) -> str:
    if isinstance(actions, gym.spaces.Discrete):
        return "dqn"
    return "sac" if isinstance(actions, gym.spaces.Box) else "ppo"
