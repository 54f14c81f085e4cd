import re
from pathlib import Path

from flowjury.detection.allow.rules import read_allow_rules
from flowjury.detection.signatures.schema import Signatures
from flowjury.sensor.settings import sensor_settings
from testing.craft import write
from testing.labelled import write_labelled_flows
from testing.scenes import scan
from tools import command_reference, feature_dictionary

ROOT = Path(__file__).parents[1]


def example(name, tmp_path):
    text = (ROOT / "docs" / name).read_text()
    (tmp_path / "example.toml").write_text(re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1])
    return tmp_path / "example.toml"


def test_the_pages_that_tools_write_are_current():
    assert (ROOT / "docs/features.md").read_text() == feature_dictionary.page()
    assert (ROOT / "docs/commands.md").read_text() == command_reference.page()


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "capture.pcap", scan())
    write_labelled_flows("train.csv")
    write_labelled_flows("test.csv", seed=1)
    for code in re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        exec(code, {})
    *_, incident, trained, compared = capsys.readouterr().out.splitlines()
    assert incident.startswith("medium port_scan")
    assert min(float(trained), float(compared)) > 0.8


def test_the_example_settings_load(tmp_path):
    assert sensor_settings(example("watch-a-network.md", tmp_path), {}).blocking.mode == "dry-run"
    assert sensor_settings(example("store.md", tmp_path), {}) == sensor_settings(None, {})


def test_the_example_signature_loads(tmp_path):
    assert Signatures([example("signatures.md", tmp_path)]).rules[-1].kind == "bulk_upload"


def test_the_example_allow_rules_load(tmp_path):
    kinds = [rule.kind for rule in Signatures().rules]
    assert len(read_allow_rules(example("incidents.md", tmp_path), kinds)) == 2


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {
        "",
        *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings),
    }


def test_links_between_pages_lead_somewhere():
    links = [
        (page.parent / name if name else page, anchor)
        for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text())
    ]
    assert links
    assert [path for path, _ in links if not path.exists()] == []
    assert [
        (path, anchor) for path, anchor in links if anchor and anchor not in anchors(path)
    ] == []
