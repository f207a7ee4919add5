"""The times when a character is off its feet: getting up from the floor, and sitting, lying on or leaving a seat."""

from collections.abc import Sequence

from maskmime.body import CONTROL_HZ
from maskmime.body.posture import UP_HEAD, is_down
from maskmime.control.commands import SitCommand
from maskmime.control.planning.navigation import SeatApproach
from maskmime.control.spec import LEAVE, LIE, SIT
from maskmime.control.trajectory import CharacterState, RootState
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.seat_finding import find_seats
from maskmime.world.seats import Seat

KNEELING_PELVIS, KNEELING_FRAMES = 0.5, 45
_RISEN_PELVIS = 0.88
_SITTING_UP = 0.5
"""How far the head is above the pelvis once the trunk is upright."""
_SLID_OFF = 0.8
_ATTEMPT, _REST = 3 * CONTROL_HZ, 20
"""Frames for which a character tries to sit up, and for which it then lies back before it tries again."""
_PATIENCE = CONTROL_HZ
"""For every so many frames that a character dithers in front of a seat, it may be further off and still sit down."""
_SEATED_BELOW = 0.3
"""Metres above a seat, under which a pelvis is on it."""


def seat_under(seats: Sequence[Seat], pelvis: Array) -> Seat | None:
    x, y, z = pelvis[:3].tolist()
    near = (seat for seat in seats if seat.covers(complex(x, y), 0.05))
    return next((seat for seat in near if 0 < z - seat.ground - seat.height < _SEATED_BELOW), None)


class PostureStateMachine:
    """Whether a character is on its feet, getting up, walking to a seat or using one."""

    def __init__(self, *, aids: bool) -> None:
        self.aids = aids
        self.rising = False
        self.approach: SeatApproach | None = None
        """The walk to a seat that is under way."""
        self.seat: Seat | None = None
        """The seat in use, for `aim`."""
        self.aim = SIT
        self.left_at = -(1 << 40)
        """When the character last stood up from a seat."""
        self._low = self._dithered = self._trying = 0

    @property
    def furniture(self) -> object:
        """The object whose seat is in use or being walked to."""
        seat = self.seat or (self.approach and self.approach.seat)
        return seat.owner if seat else None

    def note_upright(self) -> None:
        self._low = 0

    def begin(self, world: World, pelvis: Array, head: Array) -> None:
        """A character that starts on a seat stays there, as after a `sit` or a `lie`."""
        under = [
            thing for thing in world.objects if any(0 < part.distance(pelvis) < _SEATED_BELOW for part in thing.parts())
        ]
        found = [seat for thing in under for seat in find_seats(thing, thing.start, world.terrain)]
        found.sort(key=lambda seat: abs(seat.perch - complex(*pelvis[:2])))
        self.seat = seat_under([*world.seats, *found], pelvis)
        self.aim = LIE if self.seat and self.seat.kind == "sofa" and head[2] - pelvis[2] < _SITTING_UP / 2 else SIT

    def update(
        self,
        time: int,
        state: CharacterState,
        wanted: SitCommand | None,
        *,
        called: bool,
        posing: bool,
        floored: bool,
    ) -> None:
        """`called` says that another goal is waiting, `posing` that one may have the body stoop, and `floored` that
        one wants it near the floor."""
        _, _, head, pelvis = state
        self._low = self._low + 1 if pelvis < KNEELING_PELVIS and not (self.seat or posing) else 0
        if floored and not self.seat:
            self.rising = False
            self._low = 0
        elif is_down(pelvis, head) or self._low > KNEELING_FRAMES:
            self.rising = True
            self.seat = self.approach = None
        elif self.rising:
            self.rising = head < UP_HEAD
        if self.seat:
            self._use(time, state, self.seat, wanted, called=called)
        elif wanted and not self.rising and not self.aids:
            self.seat, self.aim = wanted.seat, LIE if wanted.lie else SIT
        elif wanted and not self.rising:
            self._walk_to(state.root, wanted)
        else:
            self.approach = None

    def _use(self, time: int, state: CharacterState, seat: Seat, wanted: SitCommand | None, *, called: bool) -> None:
        reclined = seat.kind == "sofa" and state.head_height - state.pelvis_height < _SITTING_UP
        to_sit_up = reclined and (not (wanted.lie and wanted.seat == seat) if wanted else called)
        self._trying = (self._trying + 1) % (_ATTEMPT + _REST) if to_sit_up and self.aids else 0
        if self.aids and abs(state.root.position - seat.perch) > _SLID_OFF:
            self.seat = None
        elif self._trying >= _ATTEMPT:
            self.aim = LIE
        elif wanted and wanted.seat == seat:
            self.aim = LIE if wanted.lie else SIT
        elif self.aim == LEAVE and state.pelvis_height > _RISEN_PELVIS and state.head_height > UP_HEAD:
            self.seat = None
            self.left_at = time
        elif (wanted or called) and self.aim != LEAVE:
            self.aim = LEAVE if state.head_height - state.pelvis_height > _SITTING_UP else SIT

    def _walk_to(self, root: RootState, wanted: SitCommand) -> None:
        if not self.approach or self.approach.seat != wanted.seat:
            self.approach = SeatApproach(wanted.seat)
            self._dithered = 0
        self._dithered += self.approach.is_there(root, 3.5)
        if self.approach.is_there(root, min(3.5, 1 + self._dithered / _PATIENCE)):
            self.seat, self.aim = wanted.seat, LIE if wanted.lie else SIT
            self.approach = None
