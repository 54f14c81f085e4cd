"""Prints docs/reference/features.md from the feature declarations.

python -m tools.feature_dictionary > docs/reference/features.md
"""

from flowjury.flows.features.catalog import FEATURES

_INTRODUCTION = """\
# Feature dictionary

`make reference` writes this page from the declarations in the source.

`fwd` is from the client and `bwd` from the server. A value that the source lacks, or that is
undefined, is null and never zero. Addresses, ports, times and ids are columns of a flow table,
and are not features.
"""
_SETS = {
    "basic": "Any capture or flow log supplies these.",
    "packet": "These need a capture.",
    "context": """\
These need addresses and times.

- A *service* is a protocol and port on one target, and a *channel* is one source's traffic to it.
- A *sweep* is one source's traffic to a protocol and port on any host. A *block* is the part of a
  sweep within one /24.
- An *endpoint* is a service known by its name or its address, whichever is called more steadily.
- A *fading* sum counts an event of `t` seconds ago as `exp(-t / window)`, and its name ends in the
  window. At a steady rate that equals a count over a sliding window.
- A sum over one kind of flow, such as probes, is null for flows of other kinds.
- Unevenness is the running mean of `|a - b| / (a + b)` over successive values: 0 for a metronome,
  about 0.17 for 50% jitter and 0.5 for random arrivals.""",
}


def page() -> str:
    lines = [_INTRODUCTION]
    for name, introduction in _SETS.items():
        lines += [f"## {name}\n\n{introduction}\n", "| Feature | Unit | Meaning |", "|---|---|---|"]
        for feature in FEATURES.values():
            values = f" One of {', '.join(feature.categories)}." if feature.categories else ""
            if feature.set == name:
                lines.append(f"| `{feature.name}` | {feature.unit} | {feature.meaning}{values} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
