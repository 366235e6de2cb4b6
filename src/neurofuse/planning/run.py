"""What the main process does around Snakemake's jobs."""

import sys
from contextlib import ExitStack
from datetime import datetime

from neurofuse import layout
from neurofuse.caches import writable_caches
from neurofuse.errors import InputError
from neurofuse.planning import closing_summary
from neurofuse.planning.freezing import freeze_plan
from neurofuse.planning.snakemake_adapter import Invocation, JobEvents, keep_one_timer
from neurofuse.planning.upkeep.folder import refuse_locked
from neurofuse.planning.upkeep.rehearsal import rewritten
from neurofuse.planning.upkeep.stale import remove_stale
from neurofuse.settings.model import Settings


class Run:
    def __init__(self, settings: Settings, invocation: Invocation, events: JobEvents) -> None:
        self._invocation, self._events = invocation, events
        if invocation.changes_results and invocation.heeds_locks:
            refuse_locked(settings.output_dir)
        self._frozen = freeze_plan(settings, rehearse=not invocation.changes_results)
        self.plan = self._frozen.plan
        self.folder = self._frozen.folder if invocation.only_looks else settings.output_dir
        """Where Snakemake is to find the results."""
        self._lasting = ExitStack()
        if invocation.changes_results:  # cluster jobs inherit it, and start Snakemake before any step
            self._lasting.enter_context(writable_caches(settings.output_dir / layout.CACHE))
        self._display = invocation.display if invocation.changes_results and invocation.runs_jobs else None
        if self._display:
            invocation.discard_log()
            self._display.open(settings.output_dir / layout.run_log(f"{datetime.now():%Y-%m-%d_%H%M%S.%f}"))
        if invocation.changes_results and not invocation.is_module:
            keep_one_timer()
        invocation.around_planning(self._damaged, self._once_planned)

    @property
    def rehearsed_files(self) -> dict[str, str]:
        """In a dry run, where to find each file that a real run would have written by now."""
        names = rewritten(self.folder) if self._invocation.only_looks else []
        return {name: str(self.folder / name) for name in names}

    def start(self) -> None:
        if not self._invocation.only_touches:
            remove_stale(self._frozen.holdings, self._invocation.outputs_to_make(), self._wanted)
        notes = self.plan.study.manifest.notes
        if self._display:
            self._display.begin(self._invocation.jobs_to_run(), notes)
        else:
            sys.stderr.writelines(f"Note: {note}\n" for note in notes)

    def finish(self, failed: bool) -> None:
        barren = list(closing_summary.without_results(self.plan, self._wanted))
        if failed and barren:
            self._report_on_scans()
        logs = self._events.failed_logs(self._invocation.prefix) if failed else None
        summary = closing_summary.describe(self.plan, self._wanted, logs)
        if self._display:
            self._display.conclude(summary)
        else:
            print(summary, file=sys.stderr)
        # The exit status of a workflow that uses this one as a module is its own affair.
        if barren and not self._invocation.is_module:
            sys.exit(closing_summary.errors(barren))

    @property
    def _wanted(self) -> set[str]:
        return self._invocation.outputs_wanted()

    def _damaged(self) -> list[str]:
        return [] if self._invocation.only_touches else list(self._frozen.holdings.damaged())

    def _once_planned(self) -> None:
        invocation, to_make = self._invocation, self._invocation.outputs_to_make()
        try:
            if invocation.deletes_outputs:
                self._frozen.holdings.refuse_to_destroy(self._wanted)
            elif invocation.runs_jobs and not invocation.only_touches:
                self._frozen.holdings.refuse_to_destroy(to_make)
                if layout.NEW_PREDICTIONS in to_make:
                    from neurofuse.planning.prediction_check import check_models

                    check_models(self.plan, self._frozen.cohorts)
        except InputError as error:
            sys.exit(f"Error: {error}")
        # Snakemake calls no handler if it has nothing to do.
        is_idle = invocation.runs_jobs and not invocation.only_looks and not to_make
        if is_idle and self._display:
            self._display.conclude("Nothing to be done: the results are up to date.")
        if is_idle and (self._display or any(closing_summary.without_results(self.plan, self._wanted))):
            self.finish(failed=False)

    def _report_on_scans(self) -> None:
        """With no scan to analyse, the report's job never starts, yet the report says why they failed."""
        settings, ledger = self.plan.settings, self._frozen.holdings.ledger
        page, table = (settings.output_dir / name for name in (layout.REPORT_PAGE, layout.SCAN_QC))
        if layout.REPORT_PAGE in self._wanted and table.exists() and not page.exists():
            with ledger.in_force():
                from neurofuse.report.study.page import write_report

                write_report(
                    settings.output_dir, settings.model_copy(update={"analyses": {}}), has_scans=True
                )
