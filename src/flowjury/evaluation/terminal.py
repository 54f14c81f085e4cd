"""An evaluation as tables for a terminal."""

from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from flowjury.errors import printable
from flowjury.evaluation.metrics import Metrics
from flowjury.evaluation.results import Evaluation
from flowjury.evaluation.tables import KEY, Cell, Sheet, attack_sheet, class_sheets, overall_sheet

_WIDEST_NAME = 24
_UNBROKEN = 10  # a longer heading is wrapped
_MOST_CLASSES = 8  # in a confusion matrix; beyond that, the commonest mistakes are listed
_MISTAKES = 10
_GAP = 3


def report(evaluation: Evaluation, width: int) -> Group:
    parts: list[RenderableType] = [
        Text(printable(evaluation.method)),
        Text(evaluation.overlap, "bold yellow" if evaluation.in_training else ""),
        *_tables(overall_sheet(evaluation), width),
        "",
        Text(KEY, "dim"),
    ]
    if attacks := attack_sheet(evaluation):
        parts += _section("Detection rate by type of attack", [attacks], width)
    for result in evaluation.learners:
        name = printable(result.name)
        parts += _section(f"{name}: each class against the rest", class_sheets(result), width)
        parts += _section(f"{name}: confusion", [_confusion(result.metrics)], width)
    return Group(*parts)


def _section(title: str, sheets: list[Sheet], width: int) -> list[RenderableType]:
    """Without the intervals, which would double its length."""
    tables = (part for sheet in sheets for part in _tables(_bare(sheet), width))
    return ["", Text(title, "bold"), *tables]


def _bare(sheet: Sheet) -> Sheet:
    rows = [(name, [Cell(cell.value) for cell in cells]) for name, cells in sheet.rows]
    return sheet._replace(rows=rows)


def _confusion(metrics: Metrics) -> Sheet:
    names, confusion = list(metrics.classes), metrics.confusion
    if len(names) <= _MOST_CLASSES:
        rows = [
            (printable(true), [Cell(f"{row.get(name, 0):,}") for name in names])
            for true, row in confusion.items()
        ]
        return Sheet("True \\ predicted", list(map(printable, names)), rows)
    mistakes = [(-n, true, given) for true, row in confusion.items() for given, n in row.items()]
    rows = [
        (printable(f"{true} as {given}"), [Cell(f"{-count:,}")])
        for count, true, given in sorted(mistakes)
        if true != given
    ]
    return Sheet("Commonest mistakes", ["Rows"], rows[:_MISTAKES])


def _tables(sheet: Sheet, width: int) -> Iterator[RenderableType]:
    """As many tables, one below another, as it takes to fit the width without cutting a number."""
    names = [sheet.corner, *(name for name, _ in sheet.rows)]
    first = min(max(map(cell_len, names)), max(width // 2, _WIDEST_NAME))
    widths: dict[int, int] = {}
    for column, heading in enumerate(sheet.headings):
        texts = [text for _, cells in sheet.rows for text in cells[column]]
        words = [heading] if len(heading) <= _UNBROKEN else heading.split()
        needed = min(max(map(cell_len, [*words, *texts])), _WIDEST_NAME)
        if widths and first + sum(_GAP + each for each in [*widths.values(), needed]) > width:
            yield from ("", _table(sheet, first, widths))
            widths = {}
        widths[column] = needed
    yield from ("", _table(sheet, first, widths))


def _table(sheet: Sheet, first: int, widths: dict[int, int]) -> Table:
    table = Table(
        Column(Text(sheet.corner), overflow="fold", width=first),
        *(
            Column(Text(sheet.headings[column]), justify="right", overflow="fold", width=width)
            for column, width in widths.items()
        ),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for name, cells in sheet.rows:
        table.add_row(Text(name), *(_text(cells[column]) for column in widths))
    return table


def _text(cell: Cell) -> Text:
    return Text.assemble(cell.value, (f"\n{cell.interval}" if cell.interval else "", "dim"))
