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
    body: BodyFlag = "humanoid",
) -> int:
    """Direct the character live in a browser, and download the take.

    Args:
        scene: A scene file to open.
        port: The port to listen on; 0 takes any that is free.
        host: The address to listen on. Anyone who reaches it controls the studio.
        weights: A training run, in place of the shipped weights.
        browser: Open the page.
    """
    from maskmime.studio.app import serve

    serve(scene, host, port, weights, body, open_browser=browser)
    return 0
