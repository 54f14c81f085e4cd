"""The sensor's one settings file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from flowjury.core.config import read_settings
from flowjury.core.strict import Strict
from flowjury.pipeline.jury import Jury
from flowjury.sensor.blocking import BlockSettings
from flowjury.sensor.outputs import OutputSettings
from flowjury.store.retention import Retention

_Several = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class SensorSettings(Strict):
    """The fields that `Jury` has too mean the same here."""

    source: str = ""
    store: Path = Path("flowjury.db")
    jurors: Annotated[tuple[str, ...], _Several] = ()
    models: Annotated[tuple[Path, ...], _Several] = ()
    signatures: Annotated[tuple[Path, ...], _Several] = ()
    home: Annotated[tuple[str, ...], _Several] = ()
    allow: Path | None = None
    forget_days: Annotated[float, Field(ge=0, allow_inf_nan=False)] = Jury.forget_days
    adopt_hours: Annotated[float, Field(ge=1, allow_inf_nan=False)] = Jury.adopt_hours
    learn_hours: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 24
    metrics: Annotated[str, BeforeValidator(str)] = ""
    retention: Retention = Retention()
    outputs: OutputSettings = OutputSettings()
    blocking: BlockSettings = BlockSettings()

    @property
    def baseline(self) -> Path:
        return self.store.with_name(self.store.name + ".baseline")

    @property
    def position_key(self) -> str:
        """Under which the store keeps the place reached in this source."""
        return f"position in {Path(self.source).absolute()}"

    @property
    def jury(self) -> Jury:
        return Jury(**{name: getattr(self, name) for name in Jury.__dataclass_fields__})


def sensor_settings(path: Path | None, given: dict[str, Any]) -> SensorSettings:
    """The file's settings, and over them those that were given. A dict changes part of a table."""
    settings = read_settings(path, SensorSettings) if path else SensorSettings()
    changes = {
        name: getattr(settings, name).model_copy(update=value) if isinstance(value, dict) else value
        for name, value in given.items()
        if value
    }
    return settings.model_copy(update=changes)
