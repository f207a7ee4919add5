"""Partial goals in, physically simulated humanoid motion out. The names in `api` are the whole public API.

They are imported on first use, so that the command can answer Ctrl-C while MuJoCo and ONNX Runtime load.
"""

from importlib import import_module
from importlib.util import find_spec

TYPE_CHECKING = False  # `typing` would take longer to import than all else before the command's signal handlers.
if TYPE_CHECKING:
    from maskmime.api import *  # noqa: F403
else:

    def __getattr__(name):
        # `control` comes with the API, so that its modules can be reached as attributes too.
        if name != "control" and name.isidentifier() and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        api = import_module(f"{__name__}.api")
        globals().update({public: getattr(api, public) for public in ("__all__", *api.__all__)})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__getattr__("__all__")})
