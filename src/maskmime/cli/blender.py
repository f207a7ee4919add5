"""The command that builds the Blender add-on."""

from pathlib import Path

from maskmime.blender.build import build_addon
from maskmime.cli.output import Output


def blender(*, output: Output = "maskmime_addon.zip") -> int:
    """Build the Blender add-on, which will run this installation of maskmime.

    Args:
        output: A .zip file.
    """
    build_addon(Path(output))
    print(f"{output}\n  in Blender: Edit > Preferences > Add-ons > Install from Disk")
    return 0
