"""Tokens as statements. After a mistake, reading goes on with the next statement."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from flow.languages import Problem
from operators.wim.language.tokens import Mistake, Token

MAX_MISTAKES = 100
_ARGUMENTS = ("at", "newat", "rel", "newrel", "name", "compare", "number", "percent", "string")


@dataclass(frozen=True)
class NamedArgument:
    """An argument written `option = value` or `option = [value, value]`."""

    option: Token
    value: Token | list[Token]


@dataclass
class Statement:
    variable: Token | None
    operator: Token
    arguments: list[Token] = field(default_factory=list)
    named: list[NamedArgument] = field(default_factory=list)
    closing: Token | None = None
    """None if a mistake cut the statement short."""


class Parser:
    def __init__(self, tokens: Iterator[Token], problems: list[Problem]) -> None:
        self._tokens = tokens
        self._problems = problems
        self._last = self._next = next(tokens)
        self._second = next(tokens, self._next)

    def statements(self) -> Iterator[Statement]:
        while self._next.kind != "end":
            if len(self._problems) >= MAX_MISTAKES:
                self._problems.append(Problem(self._next.place, f"reading stops here, after {MAX_MISTAKES} mistakes"))
                return
            if self._accept(";"):
                continue
            statement = Statement(None, self._next)
            try:
                self._read(statement)
            except Mistake as mistake:
                self._problems.append(Problem(mistake.place, str(mistake)))
                self._skip(statement)
            yield statement

    def _read(self, statement: Statement) -> None:
        if self._second.kind == "=":
            statement.variable = self._expect("a name for the result", "name")
            if "." in statement.variable.text:
                raise Mistake(statement.variable.place, 'a result\'s name may hold only letters, digits and "_"')
            self._advance()
        statement.operator = self._expect("an operator, as in top = Select(pages, top, at.pr, 10);", "name")
        self._expect('"(" after the operator', "(")
        self._argument(statement)
        while self._accept(","):
            self._argument(statement)
        statement.closing = self._expect('"," or ")"', ")")
        if not self._accept(";"):
            self._problems.append(Problem(statement.closing.after, 'expected ";" at the end of the statement'))

    def _argument(self, statement: Statement) -> None:
        if self._next.kind != "name" or self._second.kind != "=":
            statement.arguments.append(self._value())
            return
        option = self._advance()
        self._advance()
        if not self._accept("["):
            statement.named.append(NamedArgument(option, self._value()))
            return
        values = [self._value()]
        while self._accept(","):
            values.append(self._value())
        self._expect('"," or "]"', "]")
        statement.named.append(NamedArgument(option, values))

    def _value(self) -> Token:
        return self._expect("an argument", *_ARGUMENTS)

    def _expect(self, what: str, *kinds: str) -> Token:
        found = self._next
        if found.kind in kinds:
            return self._advance()
        if found.kind == "stray" and found.text.startswith('"'):
            raise Mistake(found.place, "this text has no closing quote on its line")
        if found.place.line == self._last.place.line or "name" in kinds:
            raise Mistake(found.place, f"expected {what}, but found {found}{_advice(found)}")
        raise Mistake(self._last.after, f"expected {what}")

    def _skip(self, statement: Statement) -> None:
        """To the next ";", or the next line that begins like a statement."""
        if self._next is statement.operator and not statement.variable:
            self._advance()
        while self._next.kind != "end" and not self._accept(";"):
            is_first_on_line = self._next.place.line != self._last.place.line
            if is_first_on_line and self._next.kind == "name" and self._second.kind in ("=", "("):
                return
            self._advance()

    def _accept(self, kind: str) -> bool:
        return self._next.kind == kind and bool(self._advance())

    def _advance(self) -> Token:
        self._last, self._next, self._second = self._next, self._second, next(self._tokens, self._second)
        return self._last


def _advice(found: Token) -> str:
    hints = {
        "“”„‘’'": 'text goes in straight "double quotes"',
        "#/": "comments begin with //",
        "=": "to compare, write ==",
    }
    return next((f"; {hint}" for marks, hint in hints.items() if found.text and found.text in marks), "")
