"""Debian's Weka, run as a black box through its command line, and the tables that it is given."""

import re
import subprocess
from pathlib import Path

import numpy as np
import polars as pl

from flowjury.readers.datasets.arff import read_arff
from flowjury.readers.load import read_table
from flowjury.readers.source import Source

JAR = Path("/usr/share/java/weka.jar")
EXAMPLES = Path("/usr/share/doc/weka/examples")


def command(name: str, *arguments: object) -> list[str]:
    return ["java", "-cp", str(JAR), f"weka.{name}", *map(str, arguments)]


def run(name: str, *arguments: object) -> str:
    done = subprocess.run(command(name, *arguments), capture_output=True, text=True, check=True)
    if not done.stdout.strip():  # Weka exits with 0 whatever happens
        raise RuntimeError(f"Weka failed: {done.stderr[:500]}")
    return done.stdout


def read(path: Path) -> pl.DataFrame:
    """An ARFF file as it is declared. The last column is the class."""
    return read_arff(Source(path))


def public(path: Path, label: str) -> pl.DataFrame:
    """Features and a label, with text as Enums and infinities as nulls, fit to be written."""
    table = read_table(path)
    frame = table.frame.select(*table.features, label)
    text = frame.select(pl.col(pl.String))
    return frame.with_columns(
        *(column.cast(pl.Enum(column.drop_nulls().unique().sort())) for column in text),
        pl.when(pl.col(pl.Float64).is_finite()).then(pl.col(pl.Float64)),
    )


def nsl_kdd(tables: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    folder = tables / "nsl-kdd"
    return read(folder / "KDDTrain+_20Percent.arff.gz"), read(folder / "KDDTest+.arff.gz")


def split(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A random two thirds, and the rest."""
    shuffled = frame[np.random.default_rng(0).permutation(frame.height)]
    return shuffled[: frame.height * 2 // 3], shuffled[frame.height * 2 // 3 :]


def with_gaps(frame: pl.DataFrame, share: float) -> pl.DataFrame:
    """With a random share of each feature's values missing."""
    random = np.random.default_rng(0)
    return frame.with_columns(
        pl.when(pl.Series(random.random(frame.height) >= share)).then(pl.col(name))
        for name in frame.columns[:-1]
    )


def write(frame: pl.DataFrame, path: Path) -> Path:
    """Write numbers and Enums as ARFF."""
    header = ["@relation table"]
    for name, dtype in frame.schema.items():
        kind = "numeric"
        if isinstance(dtype, pl.Enum):
            kind = "{" + ",".join(f'"{level}"' for level in dtype.categories) + "}"
        header.append(f'@attribute "{name}" {kind}')
    quoted = frame.with_columns(pl.format('"{}"', pl.col(name)) for name in _nominal(frame))
    rows = quoted.write_csv(include_header=False, null_value="?", quote_style="never")
    path.write_text("\n".join([*header, "@data", rows]))
    return path


def _nominal(frame: pl.DataFrame) -> list[str]:
    return [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.Enum)]


def predictions(
    classifier: str, train: Path, test: Path, *options: object
) -> tuple[np.ndarray, np.ndarray]:
    """Each test row's class, and its probabilities to three places, in declared order."""
    files = ["-t", train, "-T", test, "-p", 0, "-distribution"]
    lines = run(f"classifiers.{classifier}", *files, *options).splitlines()
    cells = [line.split()[-1].split(",") for line in lines if re.match(r" *\d+ ", line)]
    classes = read(test).dtypes[-1].categories.to_numpy()
    return classes[np.char.startswith(cells, "*").argmax(axis=1)], np.char.lstrip(
        cells, "*"
    ).astype(float)


def cfs(table: Path, *options: object) -> tuple[list[int], float]:
    """The columns that best-first CFS keeps, counted from 0, and their merit."""
    search = ["-s", "weka.attributeSelection.BestFirst"]
    output = run("attributeSelection.CfsSubsetEval", "-i", table, *search, *options)
    numbers = output.split("Selected attributes:")[1].split(":")[0]
    kept = [int(number) - 1 for number in re.findall(r"\d+", numbers)]
    return kept, figure("Merit of best subset found", output)


def scores(evaluator: str, table: Path) -> np.ndarray:
    """A ranker's score for each column."""
    search = ["-s", "weka.attributeSelection.Ranker"]
    output = run(f"attributeSelection.{evaluator}AttributeEval", "-i", table, *search)
    ranked = re.findall(r"^ *([\d.]+) +(\d+) ", output.split("Ranked attributes:")[1], re.M)
    return np.array([float(score) for score, _ in sorted(ranked, key=lambda row: int(row[1]))])


def figure(name: str, output: str) -> float:
    return float(re.findall(rf"{name}[ \t:]*([\d.]+)", output)[-1])
