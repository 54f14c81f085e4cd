"""Options of the commands that run detection."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from flowjury.pipeline.jury import Jury

Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT...", help="Captures or flow logs: files, folders or -, compressed or not."
    ),
]
Models = Annotated[
    list[Path] | None,
    typer.Option("--model", metavar="M", help="Also score flows with this model. May repeat."),
]
Jurors = Annotated[
    str, typer.Option(metavar="J,J", help="Ask only these, out of signatures and classifiers.")
]
SignatureFiles = Annotated[
    list[Path] | None,
    typer.Option("--signatures", metavar="FILE", help="Add the signatures in this TOML file."),
]
HomeNetworks = Annotated[
    list[str] | None,
    typer.Option("--home", metavar="CIDR", help="The home network. May repeat. Else inferred."),
]
Allow = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Hide what the rules in this TOML file allow.")
]


def jury_of(
    models: Models, jurors: Jurors, signatures: SignatureFiles, home: HomeNetworks, allow: Allow
) -> "Jury":
    from flowjury.pipeline.jury import Jury

    return Jury(jurors.replace(",", " ").split(), models or (), signatures or (), home or (), allow)
