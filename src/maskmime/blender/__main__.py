"""`python -m maskmime.blender FOLDER` does the add-on's job in that folder."""

import sys
from pathlib import Path

from maskmime.blender.tasks import run_job

sys.exit(run_job(Path(sys.argv[1])))
