import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from flowjury.errors import InputError
from flowjury.scoring.graph import INPUT, Graph
from flowjury.scoring.model import Model
from flowjury.scoring.model_file import DOCUMENT, is_model, load_model, save_model
from flowjury.scoring.nodes import KINDS
from testing.labelled import labelled_flows

ROWS = labelled_flows(40, seed=1)[0]
ARRAY = "1/columns.npy"


@pytest.fixture
def path(model, tmp_path):
    save_model(model, tmp_path / "m.model")
    return tmp_path / "m.model"


def unpack(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_round_trip(model, path, tmp_path):
    loaded = load_model(path)
    assert loaded.describe() == model.describe()
    np.testing.assert_array_equal(loaded.probabilities(ROWS), model.probabilities(ROWS))
    save_model(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_scoring_loads_no_training_library(path):
    script = f"""
import sys, polars
from flowjury.scoring.model_file import load_model
model = load_model({str(path)!r})
print(model.probabilities(polars.DataFrame({{f: [None] for f in model.features}})).shape)
print([name for name in ("sklearn", "lightgbm") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(1, 3)\n[]\n"


def test_a_model_is_known_by_its_start(path):
    assert is_model(path.read_bytes()[:100])
    pack(path, {"manifest.json": b"{}"})
    assert not is_model(path.read_bytes())
    with pytest.raises(InputError, match="not a flowjury model"):
        load_model(path)
    with pytest.raises(InputError, match="No such file"):
        load_model(path.with_name("absent"))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d.update(format_version=2), "upgrade flowjury"),
        (lambda d: d.pop("format_version"), "format version"),
        (lambda d: d["manifest"].update(family="flows", feature_version=0), "train it again"),
        (lambda d: d["manifest"].update(normal_class="fine"), "normal class"),
        (lambda d: d["manifest"].update(threshold=float("nan")), "threshold"),
        (lambda d: d["manifest"]["classes"].append("more"), "classes do not fit"),
        (lambda d: d["manifest"]["features"].pop(), "node 1 .* out of range"),
        (lambda d: d["manifest"]["features"][1].update(name="proto"), "named twice"),
        (lambda d: d["nodes"][0].update(kind="os.system"), "no such kind"),
        (lambda d: d["nodes"][0].update(inputs=[1]), "not an earlier node"),
        (lambda d: d["nodes"][0].update(arrays=["codes"]), "columns: Field required"),
        (lambda d: d["nodes"][0].update(arrays=["codes"] * 2), "given twice"),
        (lambda d: d.update(nodes=[]), "nodes"),
    ],
)
def test_a_bad_document_is_refused(path, edit, cause):
    members = unpack(path)
    document = json.loads(members[DOCUMENT])
    edit(document)
    pack(path, {**members, DOCUMENT: json.dumps(document)})
    with pytest.raises(InputError, match=cause):
        load_model(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (DOCUMENT, b"[" * 100_000, "damaged"),
        (DOCUMENT, b"\xff", "damaged"),
        (DOCUMENT, b" " * (1 << 24) + b"{}", "too large"),
        (ARRAY, None, "is missing"),
        (ARRAY, npy(np.array([print], dtype=object)), "not float64, float32 or int32"),
        (ARRAY, npy(np.zeros(3, "i4")).replace(b"(3,), }         ", b"(9999999999,), }"), "shape"),
        (ARRAY, npy(np.zeros(3, "i4")).replace(b"(3,)", b"((3,"), "not a version 1.0"),
    ],
    ids=["deep", "not text", "long", "absent", "pickle", "huge shape", "bad header"],
)
def test_a_bad_member_is_refused(path, name, content, cause):
    pack(path, {**unpack(path), name: content})
    with pytest.raises(InputError, match=cause):
        load_model(path)


def test_a_zip_bomb_is_refused_unopened(path):
    members = unpack(path)
    pack(path, {**members, ARRAY: bytes(1 << 26)}, zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="would unpack to"):
        load_model(path)
    pack(path, members, zipfile.ZIP_BZIP2)
    with pytest.raises(InputError, match="oddly compressed"):
        load_model(path)


def test_a_real_model_that_packs_like_a_bomb_still_loads(model, path):
    graph, points = Graph(6), 500_000
    fields = {"points": np.zeros((points, 6)), "labels": np.full(points, 2), "outputs": 3, "k": 1}
    graph.add(KINDS["neighbours"](**fields), INPUT)
    save_model(Model(model.manifest, graph), path)
    assert len(load_model(path).graph.steps[0].node.points) == points


def refused_or_scored(path):
    try:
        return load_model(path).probabilities(ROWS).shape == (len(ROWS), 3) and "scored"
    except InputError:
        return "refused"


def test_damaged_bytes_are_refused_or_harmless(path):
    whole, random, outcomes = path.read_bytes(), np.random.default_rng(0), set()
    for _ in range(200):
        damaged = bytearray(
            whole[: random.integers(len(whole))] if random.random() < 0.1 else whole
        )
        damaged[-1 - random.integers(min(len(damaged), 8000))] = random.integers(256)
        path.write_bytes(damaged)
        outcomes.add(refused_or_scored(path))
    assert outcomes == {"refused", "scored"}


def test_altered_arrays_are_refused_or_harmless(path):
    members, random, outcomes = unpack(path), np.random.default_rng(0), set()
    for name in list(members)[1:]:
        array = np.load(io.BytesIO(members[name]))
        variants = [array[:-1], array[:0], array[..., :0]]
        for value in (-1, 0, 2**31 - 1):
            variants.append(array.copy())
            variants[-1].flat[random.integers(array.size)] = value
        for variant in variants:
            pack(path, {**members, name: npy(variant)})
            outcomes.add(refused_or_scored(path))
    assert outcomes == {"refused", "scored"}
