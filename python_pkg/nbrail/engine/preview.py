"""`--dry-run`: which steps a run would carry out, and why."""

from pathlib import Path

from nbrail.errors import BadInput
from nbrail.model.run import Run, StepError, StepRun

from .expressions import ExpressionError
from .graph import Item, Outcome, Unavailable
from .plan import Plan
from .redaction import mask_step
from .results import Results
from .walk import Walk


class Preview:
    """Leaves each step `pending` if it would run, and otherwise `cached` or `skipped`. It blocks."""

    def __init__(self, plan: Plan, results: Results, run: Run) -> None:
        self._results = results
        self._walk = Walk(plan, results.earlier, self, pretending=True)
        self._run = run
        self._masker = plan.masker

    def complete(self) -> Run:
        self._walk.start()
        self._run.count_progress()
        for record in self._run.steps:
            mask_step(record, self._masker)
        return self._run

    def begin(self, item: Item) -> None:
        assert item.record
        item.token = "new"
        try:
            decision = self._results.check_cache(item, Path())
            item.record.reason = decision.reason
            item.record.resumed, item.record.restarted = decision.resume.in_held_kernel, decision.resume.loses_work
            resumption = self._results.resumption
            item.record.untrusted = bool(resumption and item.name in resumption.untrusted_steps)
            if decision.reusable:
                self._results.reuse(item, decision.reusable)
        except Unavailable:
            item.record.reason = "It depends on the values of a step that will run."
        except (ExpressionError, BadInput, OSError) as error:
            item.record.status, item.record.error = "failed", StepError(name=type(error).__name__, message=str(error))
        self._walk.end(item, Outcome.FAILED if item.record.error else Outcome.PASSED)

    def changed(self, record: StepRun) -> None:
        pass

    def finished(self) -> None:
        pass
