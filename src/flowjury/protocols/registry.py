"""Every table and parser that a folder of this package declares in its `__init__.py`."""

import importlib
import pkgutil
from pathlib import Path

from flowjury.protocols.declaration import Parser, Protocol

_DECLARED = [
    value
    for folder in pkgutil.iter_modules([str(Path(__file__).parent)])
    if folder.ispkg
    for value in vars(importlib.import_module(f"{__package__}.{folder.name}")).values()
]

PROTOCOLS = {value.name: value for value in _DECLARED if isinstance(value, Protocol)}
PARSERS = tuple(dict.fromkeys(value for value in _DECLARED if isinstance(value, Parser)))
