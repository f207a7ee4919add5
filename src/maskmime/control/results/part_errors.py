# ALIAS: use parts.PartErrors, parts.part_errors and AdaptCommand.errors
# type: ignore
# ruff: noqa
from maskmime.control.parts import PartErrors, part_errors as part_gaps


def streamed_gaps(body, command, positions, facings):
    return command.errors(positions, facings)
