"""Who sits on the jury, and each model's card."""

from flowjury.console.rendering import Page
from flowjury.console.snapshot import Snapshot
from flowjury.pipeline.jury import JURORS
from flowjury.store import state


def models(store: Snapshot) -> Page:
    values = {name: state.get(store.db, name, []) for name in ("models", "jurors", "home")}
    return Page("models", "Models", values | {"seats": JURORS, "sensor": store.sensor})
