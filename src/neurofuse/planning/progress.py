"""What `neurofuse run` shows while it works: one progress bar with the time left, and problems."""

import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from neurofuse.imaging.records import read_record

# With the closing summary, a run stays under 60 lines.
MAX_NOTES, MAX_PROBLEMS, MAX_ERROR_LINES, MILESTONES = 3, 6, 12, 4
SECONDS_BEFORE_ESTIMATE = 5


class PlannedJob(NamedTuple):
    rule: str
    about: dict[str, str]  # its wildcards
    minutes: float  # that its rule asks a cluster for
    output: Path
    log: Path

    @property
    def subject(self) -> str:
        return " ".join(value for key, value in self.about.items() if key != "cohort")


class Pace:
    """The share of the work that is done. Each rule's jobs weigh what its finished ones took."""

    def __init__(self, jobs: Iterable[PlannedJob]) -> None:
        jobs = list(jobs)
        self._planned, self._asked = (
            Counter(job.rule for job in jobs),
            {job.rule: job.minutes for job in jobs},
        )
        self._done: Counter[str] = Counter()
        self._seconds = dict.fromkeys(self._planned, 0.0)

    def add(self, rule: str, seconds: float) -> None:
        self._done[rule] += 1
        self._seconds[rule] += seconds

    @property
    def share(self) -> float:
        spent = sum(self._seconds.values())
        asked = sum(self._asked[rule] * count for rule, count in self._done.items())
        if not spent or not asked:
            return 0.0
        each = {rule: minutes * spent / asked for rule, minutes in self._asked.items()}
        each |= {rule: self._seconds[rule] / count for rule, count in self._done.items()}
        return spent / sum(each[rule] * count for rule, count in self._planned.items())


def duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5 * round(seconds / 5), 5)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Display(ExitStack):
    """Once `open` is called, standard error goes to the log, as do all the notes and the summary."""

    def __init__(self) -> None:
        super().__init__()
        self.log: Path | None = None
        self._jobs: dict[int, PlannedJob] = {}
        self._started: dict[int, float] = {}
        self._told: set[object] = set()
        self._finished = self._milestones = 0
        self._is_interrupted = False
        self._keeps_log = False  # a run that did nothing leaves none

    def __enter__(self) -> Self:
        self._screen = self.enter_context(os.fdopen(os.dup(2), "w", errors="backslashreplace"))
        self._console = Console(file=self._screen, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            SpinnerColumn(),
            BarColumn(24),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._console.is_interactive,
        )
        self._task = self._bar.add_task("Planning", total=None)
        return self

    def open(self, log: Path) -> None:
        self.log = log
        log.parent.mkdir(parents=True, exist_ok=True)
        self._record = self.enter_context(log.open("a", 1, "utf-8", "backslashreplace"))
        os.dup2(self._record.fileno(), 2)
        self.callback(lambda: None if self._keeps_log else log.unlink(missing_ok=True))
        self.callback(os.dup2, self._screen.fileno(), 2)
        self.callback(sys.stderr.flush)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, self._interrupt))
        self._bar.start()
        self.callback(self._bar.live.stop)

    def begin(self, jobs: dict[int, PlannedJob], notes: list[str]) -> None:
        self._jobs, self._pace, self._began = jobs, Pace(jobs.values()), time.monotonic()
        self._record.writelines(f"Note: {note}\n" for note in notes)
        for note in notes[:MAX_NOTES]:
            self._say(f"Note: {note}")
        if notes[MAX_NOTES:]:
            self._say(f"`neurofuse check` gives {len(notes) - MAX_NOTES} more notes.")
        self._keeps_log = True
        self._say(f"Running {len(jobs)} step{'s' * (len(jobs) != 1)}. The details go to {self.log}")
        self._bar.update(self._task, total=1, description=f"0 of {len(jobs)} steps")

    def job_started(self, number: int) -> None:
        self._started[number] = time.monotonic()

    def job_finished(self, number: int) -> None:
        if not (job := self._jobs.get(number)):
            return
        now = time.monotonic()
        self._finished += 1
        self._pace.add(job.rule, now - self._started.get(number, now))
        self._advance(self._pace.share, now - self._began)
        if "scan" in job.about and (record := read_record(job.output))["status"] == "failed":
            image = job.about["scan"], record["modality"]  # each later stage repeats the failure
            self.problem(f"{' '.join(image)} failed: {record['reason']}", (job.about["cohort"], *image))

    def job_crashed(self, number: int) -> None:
        if not self._is_interrupted and (job := self._jobs.get(number)):
            self.problem(f"The step {job.rule} {job.subject} stopped with an error. See {job.log}", number)

    def problem(self, text: str, key: object = None) -> None:
        before = len(self._told)
        self._told.add(text if key is None else key)
        if before < len(self._told) <= MAX_PROBLEMS:
            self._say(text.strip().partition("\n")[0], "yellow")
        elif before == MAX_PROBLEMS < len(self._told):
            self._say("Further problems are counted at the end.", "yellow")

    def error(self, text: str) -> None:
        lines = text.splitlines()
        self._say("\n".join(lines[:MAX_ERROR_LINES]), "red")
        if lines[MAX_ERROR_LINES:]:
            self._keeps_log = True
            self._say(f"The rest is in {self.log}")

    def conclude(self, summary: str) -> None:
        self._bar.live.stop()
        summary = "Stopped by Ctrl-C.\n" * self._is_interrupted + summary
        print(summary, file=self._record)
        self._say(summary)

    def _interrupt(self, *_: object) -> None:
        """Ctrl-C ends the running steps too, which is no fault of theirs."""
        self._is_interrupted = True
        raise KeyboardInterrupt

    def _advance(self, share: float, elapsed: float) -> None:
        text = f"{self._finished} of {len(self._jobs)} steps"
        if elapsed > SECONDS_BEFORE_ESTIMATE and 0 < share < 1:
            text += f", about {duration(elapsed * (1 - share) / share)} left"
        self._bar.update(self._task, completed=share, description=text)
        reached = int(share * (MILESTONES + 1))
        if self._bar.disable and self._milestones < reached <= MILESTONES:
            self._milestones = reached
            self._say(text)

    def _say(self, text: str, style: str | None = None) -> None:
        self._console.print(text, style=style)
