"""Reads a TOML file into a pydantic model, with one clear line for anything wrong."""

import tomllib
from pathlib import Path
from typing import TypeVar

import pydantic

from flowjury.errors import InputError

MAX_BYTES = 1 << 20


class Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)


Settings = TypeVar("Settings", bound=Strict)


def read_settings(path: Path, shape: type[Settings]) -> Settings:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    return parse_settings(content, path, shape)


def parse_settings(content: bytes, path: object, shape: type[Settings]) -> Settings:
    if len(content) > MAX_BYTES:
        raise InputError(path, "the file is larger than 1 MiB")
    try:
        return shape.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(path, f"not valid TOML in UTF-8: {error}") from error
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        raise InputError(path, f"{where}: {first['msg'].removeprefix('Value error, ')}") from error
