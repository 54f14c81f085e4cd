"""Fuzzing of the parsers with atheris: `python -m tools.fuzz [PARSER...]`.

`seeds` makes sound inputs, `mutations` spoils them, and `targets` gives them to flowjury as a
command would. A finding is anything but a result or an InputError. atheris sees which Python
branches an input takes. It cannot see into compiled kernels, so those run with bounds checks forced
on, and captures are mutated packet by packet to reach their depths.
"""
