# ALIAS: import these from maskmime.control.commands
# ruff: noqa
from maskmime.control.commands import *

