"""What a resumed run may take over from the run that it resumes."""

import re
from dataclasses import dataclass, replace

from nbrail.errors import Conflict
from nbrail.model.result import Fingerprint, StepResult
from nbrail.model.run import Run
from nbrail.steps.context import Job
from nbrail.steps.notebook import NotebookJob
from nbrail.steps.resuming import what_was_edited

from .cache import facts
from .cache.fingerprint import DependencyTracker, Exemptions
from .holds import Hold


@dataclass(frozen=True)
class ResumeDecision:
    """How a step that had not finished goes on."""

    reason: str | None = None
    hold: Hold | None = None
    # If not, it starts from its top, and the hold stays until it has come as far.
    in_held_kernel: bool = False
    loses_work: bool = False


class Resumption:
    def __init__(self, run: Run, holds: list[Hold], *, trusts_unobserved: bool) -> None:
        if run.active or run.status == "succeeded":
            raise Conflict(
                f"Run {run.id} {'is ' + run.status if run.active else 'has succeeded'}, so there is nothing to resume."
            )
        self.run_id = run.id
        # The steps that run again only because their file access was not observed.
        self.untrusted_steps: set[str] = set()
        self._trusts_unobserved = trusts_unobserved
        # Installing a package is a usual fix.
        self._exemptions = Exemptions((facts.PACKAGES,), resumed_run_end=(run.ended_at or run.created_at).timestamp())
        self._steps = {step.name: step for step in run.steps}
        self._holds = {hold.name: hold for hold in holds}

    def had_finished(self, name: str) -> bool:
        return name in self._steps and self._steps[name].status in ("succeeded", "cached")

    def hold_of(self, name: str) -> Hold | None:
        return self._holds.get(name)

    def reason_to_repeat(self, name: str, earlier: StepResult | None, tracker: DependencyTracker) -> str | None:
        """For a step that had finished. Its use of the network is no reason: the user asked to continue."""
        if not earlier or earlier.run_id != (self._steps[name].cached_from or self.run_id):
            return "Its result has been replaced or deleted since."
        if change := tracker.find_change(earlier.evidence, self._exemptions):
            return change
        cause = self._find_cause_of_distrust(name, earlier.evidence)
        return cause and f"It runs again, since {cause}."

    def _find_cause_of_distrust(self, name: str, fingerprint: Fingerprint) -> str | None:
        if self._trusts_unobserved or not fingerprint.unobserved:
            return None
        self.untrusted_steps.add(name)
        return f"it {fingerprint.unobserved}, and the files that it used may have changed"

    def decide(self, name: str, job: Job, tracker: DependencyTracker) -> ResumeDecision:
        step, hold = self._steps.get(name), self._holds.get(name)
        if not step or not step.started_at:
            return ResumeDecision()
        checkpoint = hold.session.checkpoint if hold and hold.session.has_kernel else None
        if not isinstance(job, NotebookJob):
            cause = "a script cannot go on from its middle"
        elif not hold or not checkpoint:
            cause = "its kernel is gone"
        else:
            selected = [cell for _, cell in job.selected]
            exemptions = replace(self._exemptions, fact_kinds=(facts.PACKAGES, facts.CODE, facts.DECLARATIONS))
            change = tracker.find_change(hold.fingerprint, exemptions) or ""
            change = re.sub("^(The|An?) ", lambda match: match[0].lower(), change.removesuffix("."))
            edit = what_was_edited(checkpoint, selected)
            # A changed parameter also changes the injected cell, and names the cause better.
            cause = change if tracker.has_changed_parameters(hold.fingerprint) else edit or change
            cause = cause or self._find_cause_of_distrust(name, hold.fingerprint) or ""
        if not cause:
            return ResumeDecision("It goes on in the kernel that failed.", hold, in_held_kernel=True)
        return ResumeDecision(f"It starts from its top, since {cause}.", hold, loses_work=step.completed_cells > 0)
