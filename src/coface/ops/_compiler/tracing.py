"""Record what a formula does, with the values that its outer variables have at that moment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from coface.ops._compiler.rows import Row

_REDUCTIONS = ("sum", "mean", "softmax", "log_softmax")


class _Result(NamedTuple):
    """The argument or step with this number, counting the arguments first."""

    number: int


class _Step(NamedTuple):
    method: str
    operands: tuple[Any, ...]
    options: tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Trace:
    """A formula as a list of method calls. Calling it repeats them on other arguments.

    Equal traces do the same arithmetic with the same constants, wherever they were written.
    """

    steps: tuple[_Step, ...]
    outputs: tuple[int, ...]
    name: str = field(repr=False, compare=False)

    @property
    def reduces(self) -> bool:
        """Whether a step combines the entries of a row."""
        return any(step.method in _REDUCTIONS for step in self.steps)

    def adds_to_first(self, arguments: int) -> bool:
        """Say whether the one output is the first argument plus something that does not read it."""
        first, last = _Result(0), arguments + len(self.steps) - 1
        if not self.steps or self.outputs != (last,):
            return False
        read = [x for step in self.steps for x in (*step.operands, *dict(step.options).values())]
        method, operands, _ = self.steps[-1]
        return method == "__add__" and first in operands and read.count(first) == 1

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        """Return the outputs."""
        results = list(arguments)

        def value(operand: Any) -> Any:
            return results[operand.number] if isinstance(operand, _Result) else operand

        for method, operands, options in self.steps:
            first, *others = map(value, operands)
            results.append(getattr(first, method)(*others, **{k: value(v) for k, v in options}))
        return tuple(results[number] for number in self.outputs)


class _Recorder:
    """Stands in for a tensor, and notes each method of `Row` that is called on it."""

    def __init__(self, number: int, steps: list[_Step], arguments: int) -> None:
        self.number, self.steps, self.arguments = number, steps, arguments


def _operand(value: Any) -> Any:
    if isinstance(value, _Recorder):
        return _Result(value.number)
    if not isinstance(value, int | float):
        raise TypeError(
            f"A fused formula may read only numbers from outside, not a {type(value).__name__}. "
            "Pass it as an argument."
        )
    return value


def _recording(method: str) -> Callable[..., _Recorder]:
    def record(self: _Recorder, *others: Any, **options: Any) -> _Recorder:
        named = tuple((key, _operand(value)) for key, value in options.items())
        self.steps.append(_Step(method, tuple(map(_operand, (self, *others))), named))
        return _Recorder(self.arguments + len(self.steps) - 1, self.steps, self.arguments)

    return record


for _name, _method in vars(Row).items():
    if callable(_method) and _name != "__init__":
        setattr(_Recorder, _name, _recording(_name))


def trace(formula: Callable[..., Any], arguments: int) -> Trace:
    """Run a formula of so many arguments once, and return what it did."""
    steps: list[_Step] = []
    result = formula(*(_Recorder(number, steps, arguments) for number in range(arguments)))
    outputs = result if isinstance(result, tuple) else (result,)
    return Trace(tuple(steps), tuple(output.number for output in outputs), formula.__name__)
