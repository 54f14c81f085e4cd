"""What the libraries have to say during a fit, in one line each."""

import contextlib
import logging
import warnings
from collections.abc import Iterator

from lightgbm.basic import LightGBMError

from flowjury.errors import InputError


@contextlib.contextmanager
def plain_errors(source: str) -> Iterator[None]:
    """Make a library's objection to data or options an InputError, and its warnings notes."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        except InputError:
            raise
        except (ValueError, TypeError, LightGBMError) as error:
            raise InputError(source, _first_line(error)) from error
    for message in dict.fromkeys(_first_line(warning.message) for warning in caught):
        logging.getLogger("flowjury").info(f"Warning: {message}")


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0]
