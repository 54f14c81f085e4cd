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
    typer.Option(
        "--model",
        metavar="M",
        help="A baseline, or a model in place of the one named starter. May repeat.",
    ),
]
Jurors = Annotated[
    str,
    typer.Option(metavar="J,J", help="Ask only these, out of signatures, classifiers, profile."),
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
Store = Annotated[
    Path, typer.Option(metavar="DB", envvar="FLOWJURY_STORE", help="The store of incidents.")
]
DEFAULT_STORE = Path("flowjury.db")
ForgetDays = Annotated[
    float,
    typer.Option(
        min=0, metavar="DAYS", help="Half-life of a profile's memory. 0 keeps the profile as it is."
    ),
]
AdoptHours = Annotated[
    float,
    typer.Option(
        min=1, metavar="HOURS", help="New traffic joins a profile after this long on many hosts."
    ),
]


def jury_of(
    models: Models,
    jurors: Jurors,
    signatures: SignatureFiles,
    home: HomeNetworks,
    allow: Allow,
    forget_days: ForgetDays,
    adopt_hours: AdoptHours,
) -> "Jury":
    from flowjury.pipeline.jury import Jury

    names = jurors.replace(",", " ").split()
    return Jury(names, models or (), signatures or (), home or (), allow, forget_days, adopt_hours)
