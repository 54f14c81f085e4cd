"""What must be the same on every machine for the results to be."""

import functools
import hashlib
from importlib import metadata
from pathlib import Path

_LIBRARIES = ("distributed", "numpy", "numba", "polars", "scikit-learn", "lightgbm")
_SOURCES = (".py", ".toml", ".model", ".html", ".css", ".js", ".sql")


@functools.cache
def installed() -> dict[str, str]:
    """Versions by package. flowjury's includes a hash of its source, which may be a checkout."""
    files = Path(__file__).parents[1].rglob("*")
    sources = sorted(file for file in files if file.suffix in _SOURCES)
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"flowjury": f"{metadata.version('flowjury')} (source {digest})", **libraries}


def difference(theirs: dict[str, str], ours: dict[str, str]) -> str | None:
    """The first difference, as the end of a sentence about them.

    >>> difference({"numpy": "2.2"}, {"numpy": "2.3"})
    'has numpy 2.2, and this machine has 2.3: install the same on all'
    """
    for name, version in ours.items():
        if theirs.get(name) != version:
            has = f"{name} {theirs[name]}" if name in theirs else f"no {name} that can do this"
            return f"has {has}, and this machine has {version}: install the same on all"
    return None
