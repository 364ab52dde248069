"""A person at the keyboard, as a policy."""

import re
import sys
from typing import Annotated, Any

import gymnasium as gym
import typer
from rich.console import Console

from prm_gym.cli.terminal import say
from prm_gym.envs.window import Window, has_screen
from prm_gym.errors import PRMGymError

InTerminal = Annotated[
    bool,
    typer.Option("--terminal", help="Draw in text, as happens anyway where there is no screen."),
]

GRID_KEYS = {"up": 0, "right": 1, "down": 2, "left": 3, "space": 4}
MINIGRID_KEYS = {"left": 0, "right": 1, "up": 2, "p": 3, "o": 4, "space": 5}
GRID_HELP = "arrows or WASD move"
MINIGRID_HELP = "left and right turn, up walks, P picks up, O drops, space opens"
QUIT_KEYS = ("q", "escape")

ALIASES = {"w": "up", "d": "right", "s": "down", "a": "left", " ": "space", "\x1b": "escape"}
# What arrows send: in a terminal's two cursor modes, and on Windows.
for _prefix, _codes in (("\x1b[", "ACBD"), ("\x1bO", "ACBD"), ("\xe0", "HMPK"), ("\x00", "HMPK")):
    ALIASES |= {_prefix + code: name for code, name in zip(_codes, GRID_KEYS, strict=False)}
KEY_PATTERN = re.compile(r"\x1b[\[O][0-9;]*.|[\xe0\x00].|.", re.DOTALL)


class Quit(Exception):
    """The person has pressed Q or Escape, or closed the window or the input."""


def keyboard_render_mode(terminal: bool) -> str:
    """The `render_mode` to make the env with."""
    return "ansi" if terminal or not has_screen() else "rgb_array"


class Keyboard:
    """A policy that shows the env and waits for a key. It raises `Quit` when the person is done.

    Args:
        env: With `render_mode="rgb_array"` it is shown in a window, and with `"ansi"` in the
            terminal, where keys may also be piped in.

    Attributes:
        status: A line to show with the env.
        help: Which keys do what.
    """

    def __init__(self, env: gym.Env) -> None:
        if env.render_mode not in env.metadata["render_modes"]:
            needs = "a screen" if env.render_mode == "ansi" else "--terminal"
            raise PRMGymError(f"the env has no render mode {env.render_mode!r}: it needs {needs}")
        self.env = env
        self.status = ""
        self.actions, self.help = _bindings(env)
        self._window = Window(60) if env.render_mode == "rgb_array" else None
        self._typed: list[str] = []

    def __call__(self, observation: Any) -> int:
        """The action of the next key that has one."""
        self.show()
        while (key := self.next_key()) not in self.actions:
            pass
        return self.actions[key]

    def show(self) -> None:
        """Draw the env as it is now."""
        frame: Any = self.env.render()
        if self._window is not None:
            self._window.show(frame, caption=f"{self.status}   ({self.help})")
            return
        Console().clear()
        say(f"{frame}{self.status}\n{self.help}\n")

    def next_key(self) -> str:
        """Wait for any key, and give its name."""
        key = self._window.next_key() if self._window is not None else self._next_typed()
        key = ALIASES.get(key) or ALIASES.get(key.lower(), key.lower())
        if key in QUIT_KEYS:
            raise Quit
        return key

    def _next_typed(self) -> str:
        if not self._typed:  # A key that is held down can arrive several times in one read.
            try:
                text = typer.getchar() if sys.stdin.isatty() else sys.stdin.readline()
            except (EOFError, KeyboardInterrupt):
                raise Quit from None
            self._typed = KEY_PATTERN.findall(text or "q")[::-1]
        return self._typed.pop()

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            self._window.close()


def _bindings(env: gym.Env) -> tuple[dict[str, int], str]:
    """Digits are actions in any env; ours and MiniGrid's have arrows too."""
    from prm_gym.envs.tabular import TabularEnv
    from prm_gym.planning.protocols import layers
    from prm_gym.wrappers import MiniGridLabels

    space = env.action_space
    if not isinstance(space, gym.spaces.Discrete) or space.n > 10:
        raise PRMGymError(f"the keyboard can choose among up to 10 actions, not from {space}")
    keys = {str(digit): int(space.start) + digit for digit in range(space.n)}
    named, hint = {}, f"0 to {space.n - 1} are the actions"
    if isinstance(env.unwrapped, TabularEnv):
        named, hint = GRID_KEYS, GRID_HELP + ", space waits" * (GRID_KEYS["space"] in space)
    elif any(isinstance(layer, MiniGridLabels) for layer in layers(env)):
        named, hint = MINIGRID_KEYS, MINIGRID_HELP
    keys |= {key: action for key, action in named.items() if action in space}
    return keys, f"{hint}, Q quits"
