"""Finding a user's own code by name."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from brokerjax.errors import InputError


def find(reference: str) -> Any:
    """The object that MODULE:NAME names. A class or a function is called to make one."""
    if ":" not in reference:
        raise InputError(f"{reference!r} should have the form MODULE:NAME, as in my_agent:Policy.")
    if (here := str(Path.cwd())) not in sys.path:  # an installed command does not look there
        sys.path.append(here)
    try:
        found = pkgutil.resolve_name(reference)
        return found() if callable(found) and not _is_ready(found) else found
    except Exception as error:
        raise InputError(f"Cannot load {reference}: {error!r}") from error


def _is_ready(found: Any) -> bool:
    # A PyTorch module is both callable and a policy.
    return not isinstance(found, type) and hasattr(found, "act")
