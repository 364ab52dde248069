"""The methods and teachers that can be chosen by name. Each is imported only when chosen."""

from importlib import import_module

import gymnasium as gym

from prm_gym.errors import PRMGymError, check_choice
from prm_gym.learning.hypothesis import Method
from prm_gym.learning.queries import Teacher
from prm_gym.learning.teachers.planning import PlanningTeacher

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


def chosen_teacher(teacher: str | Teacher | None, env: gym.Env) -> Teacher:
    """The teacher that a name stands for, the teacher given, or the best for the env's spaces."""
    if teacher is None:
        teacher = _best_for(env)
    if isinstance(teacher, str):
        name = teacher.lower()
        check_choice("teacher", name, [*TEACHERS, *ALGORITHMS])
        if name in TEACHERS:
            return _load(*TEACHERS[name])()
        algorithm = getattr(import_module("stable_baselines3"), name.upper())
        return _load("teachers.sb3", "SB3Teacher")(algorithm)
    if isinstance(teacher, type) or not isinstance(teacher, Teacher):
        raise PRMGymError(
            "a teacher is a name, or an object with the methods start and answer, such as "
            f"PlanningTeacher() or SB3Teacher(DQN); not {teacher!r}"
        )
    return teacher


def _best_for(env: gym.Env) -> str:
    if PlanningTeacher.fits(env.observation_space, env.action_space):
        return "planning"
    if isinstance(env.action_space, gym.spaces.Discrete):
        return "dqn"
    return "sac" if isinstance(env.action_space, gym.spaces.Box) else "ppo"
