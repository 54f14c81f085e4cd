import re
from pathlib import Path

from flowjury.detection.allow import read_allow_rules
from flowjury.detection.signatures import Signatures
from tools.feature_dictionary import page

ROOT = Path(__file__).parents[1]


def example(name, tmp_path):
    text = (ROOT / "docs" / name).read_text()
    (tmp_path / "example.toml").write_text(re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1])
    return tmp_path / "example.toml"


def test_the_feature_dictionary_is_current():
    assert (ROOT / "docs/features.md").read_text() == page()


def test_the_example_signature_loads(tmp_path):
    assert Signatures([example("signatures.md", tmp_path)]).rules[-1].kind == "bulk_upload"


def test_the_example_allow_rules_load(tmp_path):
    kinds = [rule.kind for rule in Signatures().rules]
    assert len(read_allow_rules(example("incidents.md", tmp_path), kinds)) == 2


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(p, link) for p in pages for link in re.findall(r"\]\(([\w./-]+)[#)]", p.read_text())]
    assert links
    assert [link for p, link in links if not (p.parent / link).exists()] == []
