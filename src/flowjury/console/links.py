"""Where each page is: at a path of the server, or at a fragment of the report."""

from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote, urlencode


@dataclass(frozen=True)
class Served:
    base: str
    served = True

    def __call__(self, *parts: object, **query: object) -> str:
        """
        >>> Served("/c")("hosts", "a/b", kind="x&y", page=None)
        '/c/hosts/a%2Fb?kind=x%26y'
        """
        path = "/".join(quote(str(part), safe=":@") for part in parts)
        given = urlencode({name: value for name, value in query.items() if value}, safe=":")
        return f"{self.base}/{path}" + (given and f"?{given}")


@dataclass(frozen=True)
class Written:
    """`sections` are the anchors that the file holds."""

    sections: Collection[str]
    served = False

    def __call__(self, *parts: object, sensor: object = None, **query: object) -> str | None:
        """None if the file does not hold that page. It holds one sensor's, and none filtered."""
        held = anchor(*parts) in self.sections and not any(query.values())
        return f"#{anchor(*parts)}" if held else None


def anchor(*parts: object) -> str:
    return "-".join(quote(str(part), safe=":@") for part in parts) or "overview"
