"""Pickles can run code, so they are never loaded. This tells a user how to save one that they trust as an `.npz`."""

from pathlib import Path

_LOADERS = {
    ".pt": ("torch", 'torch.load({}, map_location="cpu", weights_only=False)'),
    ".pth": ("torch", 'torch.load({}, map_location="cpu", weights_only=False)'),
    ".pkl": ("joblib", "joblib.load({})"),
    ".npy": ("", "np.load({}, allow_pickle=True).item()"),
    ".npz": ("", "{{k: v.item() if v.shape == () else v for k, v in np.load({}, allow_pickle=True).items()}}"),
}
SUFFIXES = (".pt", ".pth", ".pkl")


def resaving_advice(path: Path) -> str:
    """Lines of Python that flatten the file's nested dicts into keys such as `smpl_params_global/transl`."""
    module, load = _LOADERS[path.suffix.lower()]
    target = path.with_name(f"{path.stem}_arrays.npz")
    lines = [
        *[f"import {module}"] * bool(module),
        "import numpy as np",
        f"data = {load.format(repr(str(path)))}",
        "def flat(x, key=''):",
        "    if not isinstance(x, dict): return {key[1:] or 'motion': x}",
        "    return {k: v for name in x for k, v in flat(x[name], f'{key}/{name}').items()}",
        f"np.savez({str(target)!r}, **flat(data))",
    ]
    return "pickles can run code, and are never loaded. If you trust it, save it as .npz with this Python:\n" + (
        "\n".join(f"    {line}" for line in lines)
    )
