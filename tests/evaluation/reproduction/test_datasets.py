import shutil

from flowjury.evaluation.reproduction.datasets import Folder


def names(files):
    return [file.part.name.rpartition("/")[2] for file in files]


def test_files_are_known_by_content_and_the_finer_labels_win(shared, tmp_path):
    for name, copy in [
        ("KDDTest+.arff.gz", "a"),
        ("KDDTest+.txt.gz", "KDDTrain+.txt"),
        ("KDDTest-21.txt.gz", "KDDTest+.txt"),
    ]:
        shutil.copy(shared / "tables/nsl-kdd" / name, tmp_path / copy)
    (tmp_path / "junk").write_bytes(bytes(range(256)))
    (tmp_path / "empty").touch()
    folder = Folder(tmp_path)
    assert names(folder.find("nsl-test")) == ["KDDTrain+.txt"]
    assert names(folder.find("nsl-test-21")) == ["KDDTest+.txt"]
    assert folder.find("nsl-train") == []


def test_the_cicflowmeter_data_sets_are_told_apart(shared):
    folder = Folder(shared / "tables")
    counts = {"cicids2017": 3, "cse-cic-ids2018": 3, "gtcs": 0, "unsw-nb15": 1}
    assert {name: len(folder.find(name)) for name in counts} == counts


def test_a_second_copy_of_a_file_is_not_pooled(shared, tmp_path):
    for name in ("one", "two"):
        shutil.copy(shared / "tables/cse-cic-ids2018/SQL_Injection.csv.gz", tmp_path / name)
    assert names(Folder(tmp_path).find("cse-cic-ids2018")) == ["one"]
