"""A TCP stream of no known protocol: who speaks first, and what each side's first run is like.

A run is what one side sends before the other does, so it does not depend on how it is cut.
"""

from flowjury.protocols.declaration import Parser, Protocol
from flowjury.protocols.fields import Count, Field, Flag, Real, Text

SAMPLE_BYTES = 104
MAX_RUN = 1 << 16


def _run(side: str) -> tuple[Field, ...]:
    run = f"the {side}'s first run of data"
    sample = f"the first {SAMPLE_BYTES} bytes of {run}"
    return (
        Count(f"{side}_len", f"The bytes in {run}, up to {MAX_RUN:,}."),
        Real(f"{side}_entropy", f"The entropy of {sample}, in bits a byte."),
        Real(f"{side}_printable", f"The share of printable ASCII and white space in {sample}."),
        Flag(
            f"{side}_length_prefix",
            f"Whether {run} starts with its own length: in 1, 2 or 4 bytes, or in decimal.",
        ),
        Flag(f"{side}_shell", f"Whether {sample} look like a shell's prompt or banner."),
        Text(f"{side}_data", f"The text of {sample}.", secret=True),
    )


UNKNOWN = Protocol(
    "unknown",
    "The start of a TCP stream of no known protocol.",
    finish="flowjury.protocols.unknown.derived:finish",
    fields=(
        Text(
            "first_speaker",
            "Who sent data first: client or server. Null if the stream's start was missed.",
            names={0: "client", 1: "server"},
        ),
        *_run("client"),
        *_run("server"),
    ),
)

PARSER = Parser("flowjury.protocols.unknown.parser", patterns=(), empty_calls=True)
