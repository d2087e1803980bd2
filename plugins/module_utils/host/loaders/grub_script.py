"""The syntax of GRUB's scripts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

VARIABLE = r"\$(?:\{(?:\w+|[?#*@])\}|[A-Za-z_]\w*|\d+|[?#*@])"
PART = rf"""'[^']*'|\$?"(?:[^"\\]|\\.)*"|\\.|{VARIABLE}|[^\s{{}}|&$;<>'"\\]+"""
PARTS = re.compile(PART, re.DOTALL)
TOKEN = re.compile(rf"(?:[ \t\r]|\\\n|#[^\n]*)*([\n;{{}}]|(?:{PART})+|\Z|.)", re.DOTALL)
IN_QUOTES = re.compile(rf'\\([$"\\\n])|{VARIABLE}')
CLOSERS = ("then", "elif", "else", "fi", "do", "done", "}", "")


class Unreadable(ValueError):
    """The script is malformed, or does what cannot be followed from here."""


@dataclass
class Statement:
    words: list[str]
    """As written. Those of a compound statement begin with its keyword."""
    end: int = 0
    """Where the words end in the script."""
    blocks: list[list[Statement]] = field(default_factory=list)
    """For `if`: each condition, then its branch; last, what follows `else`."""
    body: str = ""
    """The text between the braces."""


def parse(script: str) -> list[Statement]:
    return _Parser(script).block("")


def walk(statements: list[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        for block in statement.blocks:
            yield from walk(block)


def expand(word: str, variables: Mapping[str, str]) -> list[str]:
    """Return the arguments that a word stands for. Only a variable outside quotes is split, or can vanish."""

    def substitute(found: re.Match[str]) -> str:
        return found[1].strip("\n") if found[1] else variables.get(found[0].strip("${}"), "")

    arguments: list[str | None] = [None]
    for part in PARTS.findall(word):
        pieces: list[str | None]
        if part[0] in "'\\":
            pieces = [part[1:-1] if part[0] == "'" else part[1:].strip("\n")]
        elif part[-1] == '"':
            pieces = [IN_QUOTES.sub(substitute, part.lstrip("$")[1:-1])]
        elif part[0] == "$":
            pieces = [piece or None for piece in re.split(r"\s+", variables.get(part.strip("${}"), ""))]
        else:
            pieces = [part]
        if pieces[0] is not None:
            arguments[-1] = (arguments[-1] or "") + pieces[0]
        arguments += pieces[1:]
    return [argument for argument in arguments if argument is not None]


def quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


class _Parser:
    def __init__(self, script: str) -> None:
        self._script, self._start, self._end, self._token = script, 0, 0, ""
        self._advance()

    def block(self, *closers: str) -> list[Statement]:
        """Read up to one of the closers, and stop on it."""
        statements = []
        while self._token not in closers:
            if self._token in ("\n", ";"):
                self._advance()
            elif self._token in CLOSERS:
                raise self._unexpected()
            else:
                statements.append(self._conditional() if self._token == "if" else self._command())
        return statements

    def _conditional(self) -> Statement:
        statement = Statement(["if"])
        while self._token in ("if", "elif"):
            statement.blocks += [self._enclosed("then"), self._enclosed("elif", "else", "fi")]
        if self._token == "else":
            statement.blocks.append(self._enclosed("fi"))
        self._advance()
        return statement

    def _command(self) -> Statement:
        statement = Statement([])
        while self._token not in ("\n", ";", "{", "}", ""):
            statement.words.append(self._token)
            statement.end = self._end
            self._advance()
        if not statement.words:
            raise self._unexpected()
        while statement.words[0] == "function" and self._token == "\n":
            self._advance()
        if statement.words[0] in ("for", "while", "until"):
            self.block("do")
            statement.blocks.append(self._enclosed("done"))
            self._advance()
        elif self._token == "{":
            start = self._end
            statement.blocks.append(self._enclosed("}"))
            statement.body = self._script[start : self._start]
            self._advance()
        return statement

    def _enclosed(self, *closers: str) -> list[Statement]:
        self._advance()
        return self.block(*closers)

    def _advance(self) -> None:
        found = next(TOKEN.finditer(self._script, self._end))  # Its last two alternatives leave nothing out.
        self._token, (self._start, self._end) = found[1], found.span(1)
        if len(self._token) == 1 and self._token not in "\n;{}" and not PARTS.match(self._token):
            raise self._unexpected()

    def _unexpected(self) -> Unreadable:
        line = self._script.count("\n", 0, self._start) + 1
        return Unreadable(f"line {line} has an unexpected {self._token!r}" if self._token else "it ends inside a block")
