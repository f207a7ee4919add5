"""The command that exports the character for an engine."""

from pathlib import Path

from maskmime.body import load_body
from maskmime.cli.output import BodyFlag, Output


def export(*, output: Output = "export", weights: Path | None = None, body: BodyFlag = "humanoid") -> int:
    """Write ONNX graphs that any runtime takes, the body's MJCF, a manifest and test vectors.

    Args:
        output: A folder.
        weights: The folder of a training run, to use in place of the shipped weights.
    """
    # This needs ONNX, which takes a while to import.
    from maskmime.engines.bundle import export_bundle

    print(*export_bundle(Path(output), load_body(body), weights), sep="\n")
    return 0
