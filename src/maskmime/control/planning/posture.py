"""The times when a character is off its feet: getting up from the floor, and sitting, lying on or leaving a seat."""

from collections.abc import Sequence
from typing import NamedTuple

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.base import SitCommand
from maskmime.control.planning.navigation import SeatApproach
from maskmime.control.spec import LEAVE, LIE, SIT
from maskmime.control.trajectory import RootState
from maskmime.world.seats import Seat

_LOWEST_PELVIS, _LOWEST_HEAD = 0.28, 0.4
_KNEELING_PELVIS, _KNEELING_FRAMES = 0.5, 45
_RISEN_PELVIS, RISEN_HEAD = 0.88, 1.4
_SITTING_UP = 0.5
"""How far the head is above the pelvis once the trunk is upright."""
_SLID_OFF = 0.8
_ATTEMPT, _REST = 3 * CONTROL_HZ, 20
"""Frames for which a character tries to sit up, and for which it then lies back before it tries again."""
_PATIENCE = CONTROL_HZ
"""For every so many frames that a character dithers in front of a seat, it may be further off and still sit down."""


class CharacterState(NamedTuple):
    """What the director knows of its character. Heights are above the ground, as if it had the humanoid's size."""

    course: RootState
    head: complex
    head_height: float
    pelvis_height: float


class PostureStateMachine:
    def __init__(self, seats: Sequence[Seat], *, aids: bool) -> None:
        self.seats = seats
        self.aids = aids
        self.rising = False
        self.arrival: SeatApproach | None = None
        """The walk to a seat that is under way."""
        self.seat: Seat | None = None
        """The seat in use, for `aim`."""
        self.aim = SIT
        self.left_at = -(1 << 40)
        """When the character last stood up from a seat."""
        self._low = self._dithered = self._trying = 0

    def update(
        self,
        time: int,
        bearing: CharacterState,
        wanted: SitCommand | None,
        *,
        called: bool,
        posing: bool,
        floored: bool,
    ) -> None:
        """`called` says that another goal is waiting, `posing` that one may have the body stoop, and `floored` that
        one wants it near the floor."""
        _, _, head, pelvis = bearing
        self._low = self._low + 1 if pelvis < _KNEELING_PELVIS and not (self.seat or posing) else 0
        if floored and not self.seat:
            self.rising, self._low = False, 0
        elif pelvis < _LOWEST_PELVIS or head < _LOWEST_HEAD or self._low > _KNEELING_FRAMES:
            self.rising, self.seat, self.arrival = True, None, None
        elif self.rising:
            self.rising = head < RISEN_HEAD
        if self.seat:
            self._use(time, bearing, self.seat, wanted, called=called)
        elif wanted and not self.rising and not self.aids:
            self.seat, self.aim = wanted.seat, LIE if wanted.lie else SIT
        elif wanted and not self.rising:
            self._approach(bearing.course, wanted)
        else:
            self.arrival = None

    def _use(self, time: int, bearing: CharacterState, seat: Seat, wanted: SitCommand | None, *, called: bool) -> None:
        reclined = seat.kind == "sofa" and bearing.head_height - bearing.pelvis_height < _SITTING_UP
        to_sit_up = reclined and (not (wanted.lie and wanted.seat == seat) if wanted else called)
        self._trying = (self._trying + 1) % (_ATTEMPT + _REST) if to_sit_up and self.aids else 0
        if self.aids and abs(bearing.course.position - seat.perch) > _SLID_OFF:
            self.seat = None
        elif self._trying >= _ATTEMPT:
            self.aim = LIE
        elif wanted and wanted.seat == seat:
            self.aim = LIE if wanted.lie else SIT
        elif self.aim == LEAVE and bearing.pelvis_height > _RISEN_PELVIS and bearing.head_height > RISEN_HEAD:
            self.seat, self.left_at = None, time
        elif (wanted or called) and self.aim != LEAVE:
            self.aim = LEAVE if bearing.head_height - bearing.pelvis_height > _SITTING_UP else SIT

    def _approach(self, course: RootState, wanted: SitCommand) -> None:
        if not self.arrival or self.arrival.seat != wanted.seat:
            self.arrival, self._dithered = SeatApproach(wanted.seat, self.seats, course.position), 0
        self.arrival.advance(course)
        self._dithered += self.arrival.is_there(course, 3.5)
        if self.arrival.is_there(course, min(3.5, 1 + self._dithered / _PATIENCE)):
            self.seat, self.aim, self.arrival = wanted.seat, LIE if wanted.lie else SIT, None
