"""The shape of the source: names that mean one thing, and folders that can be taken in."""

import ast
from collections import Counter, defaultdict
from pathlib import Path

import flowjury

SOURCE = Path(flowjury.__file__).parent
MODULES = sorted(SOURCE.rglob("*.py"))
MOST_MODULES = 20


def test_no_two_public_classes_share_a_name():
    places = defaultdict(list)
    for path in MODULES:
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(str(path.relative_to(SOURCE)))
    assert "Jury" in places
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_no_folder_is_crowded():
    sizes = Counter(path.parent for path in MODULES if path.name != "__init__.py")
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}
