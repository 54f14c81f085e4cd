"""The error that a user can put right, and the escaping that keeps outside text inert."""


class InputError(ValueError):
    """Bad input. The command line prints it as one line and exits with status 2."""

    def __init__(self, source: object, cause: str) -> None:
        super().__init__(source, cause)
        self.source = str(source)
        self.cause = cause

    def __str__(self) -> str:
        return printable(f"{self.source}: {self.cause}")


def printable(text: str) -> str:
    r"""Spell out control characters, so that the text cannot drive a terminal.

    >>> printable("a\x1b[2Jb")
    'a\\x1b[2Jb'
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
