"""Predicates over features, in a small part of Python's syntax. Nothing is ever executed.

A predicate has feature names, numbers, quoted category names, `+ - * /`, comparisons, `in`,
`and`, `or`, `not` and `missing(feature)`. A comparison with a null is false, and so is a null flag.
"""

import ast
import difflib
import functools
import operator
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from flowjury.flows.batch import Flows
from flowjury.flows.features.catalog import FEATURES

MAX_LENGTH = 2000
MAX_DEPTH = 30

DIRECTIONS = ("inbound", "outbound", "internal", "exposed")
_FLAGS = {
    *DIRECTIONS,
    "closes",
    "common_port",
    *(name for name, f in FEATURES.items() if f.unit == "flag"),
}
_NAMES = {*FEATURES, *_FLAGS, "src_port", "dst_port"}

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: np.divide,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: lambda a, b: (a < b) | (a > b),
    ast.In: lambda a, values: functools.reduce(operator.or_, (a == value for value in values)),
    ast.NotIn: lambda a, values: functools.reduce(operator.and_, (a != v for v in values), a == a),
}

Term = Callable[[Flows], Any]


class Predicate:
    """A checked predicate. Raises ValueError, with the cause, for text that is not one."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"a predicate may have at most {MAX_LENGTH} characters")
        try:
            with warnings.catch_warnings(action="ignore"):  # Python's advice on style
                tree = ast.parse(f"({text}\n)", mode="eval")
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError(f"cannot read the predicate {' '.join(text.split())!r}") from error
        self._tree, self._test = tree.body, _condition(tree.body, 0)
        self.names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & _NAMES

    def __call__(self, flows: Flows) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._test(flows), len(flows))

    def deciding(self, values: Mapping[str, float]) -> list[str]:
        """The measured features by which it holds for one record, in the order of its text."""
        record = Flows({name: np.array([values[name]]) for name in self.names})
        with np.errstate(all="ignore"):
            names = dict.fromkeys(_deciding(self._tree, record))
        return [name for name in names if name in FEATURES and not FEATURES[name].categories]


def _deciding(node: ast.expr, record: Flows) -> list[str]:
    match node:
        case ast.BoolOp(op, parts):
            holding = [part for part in parts if np.all(_condition(part, 0)(record))]
            chosen = holding if isinstance(op, ast.And) else holding[:1]
            return [name for part in chosen for name in _deciding(part, record)]
        case ast.Compare():
            return [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
    return []


def _condition(node: ast.expr, depth: int) -> Term:
    match _within_depth(node, depth):
        case ast.BoolOp(op, values):
            join = np.logical_and if isinstance(op, ast.And) else np.logical_or
            parts = [_condition(value, depth + 1) for value in values]
            return lambda flows: functools.reduce(join, (part(flows) for part in parts))
        case ast.UnaryOp(ast.Not(), operand):
            inner = _condition(operand, depth + 1)
            return lambda flows: np.logical_not(inner(flows))
        case ast.Compare(left, ops, rights):
            pairs = zip([left, *rights], ops, rights, strict=False)
            parts = [_comparison(a, op, b, depth + 1) for a, op, b in pairs]
            return lambda flows: functools.reduce(np.logical_and, (part(flows) for part in parts))
        case ast.Call(ast.Name("missing"), [ast.Name(name)], []):
            _check_name(name)
            return lambda flows: flows[name] != flows[name]
        case ast.Name(name):
            _check_name(name)
            if name in _FLAGS:
                return lambda flows: flows[name] if flows[name].dtype == bool else flows[name] == 1
    raise ValueError(f"{ast.unparse(node)!r} is not a condition")


def _comparison(left: ast.expr, op: ast.cmpop, right: ast.expr, depth: int) -> Term:
    if type(op) not in _OPERATORS:
        raise ValueError("compare with <, <=, >, >=, ==, !=, in or not in")
    compare, first = _OPERATORS[type(op)], _number(left, depth)
    feature = FEATURES.get(left.id) if isinstance(left, ast.Name) else None
    categories = feature.categories if feature else ()
    if isinstance(op, ast.In | ast.NotIn):
        if not isinstance(right, ast.Tuple | ast.List) or not right.elts:
            raise ValueError("`in` needs a list of values")
        values = [_constant(value, categories) for value in right.elts]
        return lambda flows: compare(first(flows), values)
    if categories:
        code = _constant(right, categories)
        return lambda flows: compare(first(flows), code)
    second = _number(right, depth)
    return lambda flows: compare(first(flows), second(flows))


def _number(node: ast.expr, depth: int) -> Term:
    match _within_depth(node, depth):
        case ast.Name(name):
            _check_name(name)
            return lambda flows: flows[name]
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            first, second = _number(left, depth + 1), _number(right, depth + 1)
            apply = _OPERATORS[type(op)]
            return lambda flows: apply(first(flows) * 1.0, second(flows))
    value = _constant(node, ())
    return lambda flows: value


def _constant(node: ast.expr, categories: tuple[str, ...]) -> float:
    value = node.value if isinstance(node, ast.Constant) else None
    if categories and isinstance(value, str) and value in categories:
        return categories.index(value)
    if not categories and isinstance(value, int | float) and abs(value) < 1e18:
        return value if isinstance(value, int) and value < 128 else float(value)
    wanted = f"one of {', '.join(categories)}" if categories else "a number or a feature"
    raise ValueError(f"{ast.unparse(node)!r} is not {wanted}")


def _within_depth(node: ast.expr, depth: int) -> ast.expr:
    if depth > MAX_DEPTH:
        raise ValueError(f"a predicate may nest at most {MAX_DEPTH} deep")
    return node


def _check_name(name: str) -> None:
    if name not in _NAMES:
        close = difflib.get_close_matches(name, _NAMES, 1)
        raise ValueError(f"no feature is named {name}" + "".join(f"; try {c}" for c in close))
