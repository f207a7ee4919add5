"""What a user can say about a character, in place of a guess."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from maskmime.document import from_data, read_document
from maskmime.errors import InputError
from maskmime.motion.hints import HintSource
from maskmime.motion.rigs.anatomy import LIMBS, SIDES

FORMAT_VERSION = 1
ROLES = ("root", "pelvis", "head", *(f"{side}_{role}" for side in SIDES for limb in LIMBS for role in limb))
_OPTIONAL = ("root", "collar", "foot")
_LISTED = 100


@dataclass(frozen=True)
class RigMapping:
    """The contents of a rig's mapping file."""

    joints: tuple[tuple[str, str], ...] = ()
    """Roles, with the names of the bones that play them."""
    scale: float | None = None
    """How many of the character's units a metre of the take becomes."""

    def resolve(self, names: Sequence[str]) -> dict[str, int | None]:
        """The joint for each role, or None for one that the character is said to lack."""
        return {role: _joint_called(names, name, role) for role, name in self.joints}


def _joint_called(names: Sequence[str], name: str, role: str) -> int | None:
    for simplify in (str, lambda text: text.casefold().rpartition(":")[2].strip()):
        if found := [joint for joint, own in enumerate(names) if own and simplify(own) == simplify(name)]:
            return found[0]
    if name.lower() == "none" and role.endswith(_OPTIONAL):
        return None
    listed = ", ".join([own[:40] for own in names if own][:_LISTED])
    raise InputError(f"the mapping gives {name[:40]!r} as {role}, but there is no such bone; choose from {listed}")


def load_mapping(source: HintSource) -> RigMapping:
    """From a file, or the same keys as plain data."""
    if source is None:
        return RigMapping()
    node = read_document(Path(source)) if isinstance(source, str | Path) else from_data(source, "rig_mapping")
    node.check_version(FORMAT_VERSION)
    fields = node.fields(("joints", "scale", "format_version"))
    joints = fields["joints"].fields(ROLES, noun="role") if "joints" in fields else {}
    scale = fields["scale"].number(1e-6, 1e6) if "scale" in fields else None
    return RigMapping(tuple((role, name.text()) for role, name in joints.items()), scale)
