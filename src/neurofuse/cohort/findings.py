"""What validation finds, gathered so that the user sees it all at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from neurofuse.errors import InputError
from neurofuse.settings.base import listing

_MAX_OF_A_KIND = 10
_MAX_LINES = 60


class Findings:
    def __init__(self) -> None:
        self._errors: dict[object, dict[str, None]] = defaultdict(dict)
        self.notes: list[str] = []
        """Sentences for the terminal. They name people and files."""
        self.counts: dict[str, int] = {}
        """The same in numbers, naming nobody, so that a shared report can show them."""
        self.complete = True
        """Whether every input could be read through, if with faults."""

    def error(self, message: str, kind: object = None) -> None:
        """Errors of one `kind`, such as those of one column, are cut short together."""
        self._errors[kind or message][message] = None

    def count(self, what: str, examples: Collection[object], advice: str = "") -> None:
        if examples:
            self.counts[what] = self.counts.get(what, 0) + len(examples)
        self.note(what, examples, advice)

    def note(self, what: str, examples: Collection[object], advice: str = "") -> None:
        """Unlike a count, it is no input of the analyses, so none is redone when it changes."""
        if examples:
            self.notes.append(f"{what}: {len(examples)} ({listing(examples, 3)}). {advice}".strip())

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Keep a block's InputError for later, and go on."""
        try:
            yield
        except InputError as error:
            self.complete = False
            for line in str(error).splitlines():
                self.error(line)

    def raise_errors(self, notes: Iterable[str] = ()) -> None:
        """`notes` are those that may explain them."""
        lines = []
        for messages in self._errors.values():
            lines += list(messages)[:_MAX_OF_A_KIND]
            if len(messages) > _MAX_OF_A_KIND:
                lines.append(f"... and {len(messages) - _MAX_OF_A_KIND} more like these.")
        if len(lines) > _MAX_LINES:
            lines[_MAX_LINES:] = [f"... and {len(lines) - _MAX_LINES} more lines."]
        if lines:
            raise InputError(
                "\n  ".join(
                    ["The inputs need changing:", *dict.fromkeys(lines), *(f"Note: {note}" for note in notes)]
                )
            )
