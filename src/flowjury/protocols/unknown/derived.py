"""Whether the first bytes of an unknown protocol are those of a shell."""

import polars as pl

_SHELL = "|".join(
    (
        r"^Microsoft Windows (\[Version |XP|2000)|^Windows PowerShell",
        r"(?m:^(PS )?[A-Za-z]:\\[^\r\n<>|]*> ?\r?$)",
        r"\b(ba|da|z|k|a)?sh: (\d+: )?(no job control|cannot set terminal|can't access tty)",
        r"(?m:^(\S*sh-[\d.]+|[/~]\S* )?[#$] $)",
        r"[\w.-]+@[\w.-]+[: ][^\r\n]*[#$%] (\x1b\S*)?$",
        r"^uid=\d+\(\S+\) gid=\d+|BusyBox v[\d.]+ .*built-in shell",
    )
)


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        pl.col(f"{side}_data").str.contains(_SHELL).alias(f"{side}_shell")
        for side in ("client", "server")
    )
