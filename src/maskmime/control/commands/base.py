# ALIAS: import these from maskmime.control.commands
# ruff: noqa
from maskmime.body.capabilities import ROBOT
from maskmime.control.commands import *
from maskmime.control.commands.pose import REACH_FRAMES as REACH_FRAMES

ROBOT_TOP_SPEED, ROBOT_LOWEST_HEAD = ROBOT.top_speed, ROBOT.lowest_head
