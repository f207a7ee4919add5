# mypy: disable-error-code="misc"
"""The buttons. A click runs in the background; a script's call waits."""

import time
from typing import Any, ClassVar

import bpy

from . import job
from .actions import current_action
from .child import WAITING, JobError, built_with

_TICK = 0.05
_WARNINGS = ("MISSED", "LOST", "FELL", "warning:", "constraints keep")


def is_warning(line: str) -> bool:
    return any(word in line for word in _WARNINGS)


def selected_armature(context: Any) -> Any:
    """The active object, or the armature that deforms it, or else any that is selected."""
    items = filter(None, (context.object, context.object and context.object.find_armature(), *context.selected_objects))
    return next((item for item in items if item.type == "ARMATURE"), None)


def _redraw(context: Any) -> None:
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            area.tag_redraw()


class Simulate:
    """What the four operators share. One job runs at a time."""

    bl_options: ClassVar = {"UNDO"}
    task: ClassVar[str]
    settings: ClassVar[tuple[str, ...]]
    """The names of those that it uses."""
    report: Any
    steps: ClassVar[job.Steps | None] = None
    doing: ClassVar[str] = ""

    @classmethod
    def poll(cls, context: Any) -> bool:
        return not Simulate.steps and context.mode in ("OBJECT", "POSE") and bool(selected_armature(context))

    @staticmethod
    def stop() -> None:
        if Simulate.steps:
            Simulate.steps.close()
        Simulate.steps = None

    def title(self, context: Any) -> str:
        """The new action's name."""
        raise NotImplementedError

    def _begin(self, context: Any) -> None:
        chosen = context.scene.maskmime
        settings = {"task": self.task, "mapping": chosen.mapping and bpy.path.abspath(chosen.mapping)}
        settings |= {"loop": False, "in_place": False}
        settings |= {name: getattr(chosen, name) for name in self.settings if name != "curve"}
        python = bpy.path.abspath(context.preferences.addons[__package__].preferences.python) or built_with()
        Simulate.steps = job.run(selected_armature(context).name, context.scene, python, settings, self.title(context))

    def _step(self, context: Any) -> set[str] | None:
        """The operator's result, once there is one."""
        if not Simulate.steps:
            return {"CANCELLED"}
        try:
            Simulate.doing = next(Simulate.steps)
            return None
        except StopIteration as done:
            self.stop()
            context.scene.frame_set(context.scene.frame_current)
            self.report({"WARNING" if is_warning(done.value) else "INFO"}, done.value)
            return {"FINISHED"}
        except JobError as error:
            self.stop()
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        except BaseException:
            self.stop()
            raise

    def execute(self, context: Any) -> set[str]:
        self._begin(context)
        while not (result := self._step(context)):
            time.sleep(_TICK * (Simulate.doing == WAITING))
        return result

    def invoke(self, context: Any, event: Any) -> set[str]:
        self._begin(context)
        if result := self._step(context):
            return result
        self._timer = context.window_manager.event_timer_add(_TICK, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        # An undo step that was pushed in an edit mode would not hold the action, so the job waits.
        if Simulate.steps and (event.type != "TIMER" or context.mode not in ("OBJECT", "POSE")):
            return {"PASS_THROUGH"}
        doing = Simulate.doing
        if result := self._step(context):
            context.window_manager.event_timer_remove(self._timer)
        if result or Simulate.doing != doing:
            _redraw(context)
        return result or {"PASS_THROUGH"}

    def cancel(self, context: Any) -> None:
        """Blender calls this as it opens another file, or quits."""
        self.stop()
        context.window_manager.event_timer_remove(self._timer)


def _source_name(context: Any) -> str:
    return str(getattr(current_action(selected_armature(context)), "name", ""))


class FromSentence(Simulate, bpy.types.Operator):
    """Make a new action in which the character does what the sentence says"""

    bl_idname = "maskmime.sentence"
    bl_label = "Motion from a Sentence"
    task = "sentence"
    settings = ("text", "seconds", "seed", "loop", "in_place")

    def title(self, context: Any) -> str:
        return str(context.scene.maskmime.text)


class Inbetween(Simulate, bpy.types.Operator):
    """Make a new action in which a simulated body goes through the poses that are keyed in the current one"""

    bl_idname = "maskmime.inbetween"
    bl_label = "Physical In-betweens"
    task = "inbetween"
    settings = ("seed",)

    def title(self, context: Any) -> str:
        return f"{_source_name(context)} in-betweens"


class FollowCurve(Simulate, bpy.types.Operator):
    """Make a new action in which the character walks or runs along the curve"""

    bl_idname = "maskmime.follow_curve"
    bl_label = "Follow a Curve"
    task = "curve"
    settings = ("curve", "speed", "manner", "seed")

    def title(self, context: Any) -> str:
        return f"follow {getattr(context.scene.maskmime.curve, 'name', '')}"


class CleanUp(Simulate, bpy.types.Operator):
    """Make a new action in which a simulated body follows the current one, with planted feet and real balance"""

    bl_idname = "maskmime.clean_up"
    bl_label = "Clean Up"
    task = "clean_up"
    settings = ("in_place",)

    def title(self, context: Any) -> str:
        return f"{_source_name(context)} cleaned"


class Cancel(bpy.types.Operator):
    """Stop the simulation, and change nothing"""

    bl_idname = "maskmime.cancel"
    bl_label = "Cancel"

    def execute(self, context: Any) -> set[str]:
        Simulate.stop()
        return {"FINISHED"}


TASKS = (FromSentence, Inbetween, FollowCurve, CleanUp)
CLASSES = (*TASKS, Cancel)
