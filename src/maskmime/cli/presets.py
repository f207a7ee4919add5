"""Flags that a preset also sets. They default to None, so that any value given beside the preset wins."""

from dataclasses import field, fields, make_dataclass, replace
from typing import Annotated, Any, TypeVar

import tyro

from maskmime.learn.config import ControllerSettings, Preset, TrackerSettings

_Settings = TypeVar("_Settings", TrackerSettings, ControllerSettings)


def open_flags(paper: _Settings) -> _Settings:
    """The usual settings, as a command's default, with None wherever the paper's differ."""
    usual, opened = type(paper)(), []
    for item in fields(paper):
        kind: Any = item.type
        if (own := getattr(usual, item.name)) != (theirs := getattr(paper, item.name)):
            hint = tyro.conf.arg(help_behavior_hint=f"(default: {own}, or the paper's {theirs})")
            opened.append((item.name, Annotated[kind | None, hint, tyro.conf.DisallowNone], field(default=None)))
    return make_dataclass("Flags", opened, bases=(type(paper),), frozen=True)()


def filled(flags: _Settings, preset: Preset, paper: _Settings) -> _Settings:
    given = {name: value for name, value in vars(flags).items() if value is not None}
    return replace(paper if preset == "paper" else type(paper)(), **given)
