"""The `studio` command. Its server is imported only once it runs."""

from pathlib import Path

from maskmime.cli.output import BodyFlag


def studio(
    scene: Path | None = None,
    /,
    *,
    port: int = 8080,
    host: str = "127.0.0.1",
    weights: str | None = None,
    browser: bool = True,
    saves: Path = Path("~/.maskmime/studio"),
    body: BodyFlag = "humanoid",
) -> int:
    """Direct and edit a take in a browser, and download it.

    Args:
        scene: A scene file to open.
        port: The port to listen on; 0 takes any that is free.
        host: The address to listen on. Anyone who reaches it controls the studio.
        weights: A training run, in place of the shipped weights.
        browser: Open the page.
        saves: The folder in which each take's scene is saved as it changes, with the files that were uploaded.
    """
    from maskmime.studio.app import serve

    serve(scene, host, port, weights, body, saves, open_browser=browser)
    return 0
