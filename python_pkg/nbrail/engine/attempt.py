"""One try at one step: reuse its earlier result, or run it and look at what it did."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.model.base import now
from nbrail.model.result import Footprint, StepResult
from nbrail.model.run import StepError, StepRun
from nbrail.model.trace import Trace
from nbrail.runtime.frozen import working_path
from nbrail.steps.context import StepContext, StepFailed, StepSkipped
from nbrail.steps.masking.discovery import find_secret_settings
from nbrail.steps.masking.masker import Masker
from nbrail.steps.reproducing import setup_code
from nbrail.steps.session import Session
from nbrail.store.logs import LogWriter
from nbrail.store.step_files import get_step_directory
from nbrail.store.written_paths import append_written_paths
from nbrail.tracing.policy import PRIVILEGED_PROGRAM, get_opt_out_path

from .cache.fingerprint import DependencyTracker
from .deployed_code import DeployedCode
from .expressions import ExpressionError
from .graph import Item
from .holds import Hold, Holds
from .plan import Plan
from .recorder import Recorder, storable
from .redaction import mask_step
from .results import CacheDecision, Results
from .resume_policy import ResumeDecision
from .reused_files import copy_reused_files
from .sites import Site

_LEFT_OVER_SHOWN = 20

log = logging.getLogger(__name__)


def assign_files(record: StepRun, run_folder: Path) -> None:
    """Before the step starts, so that viewers and crash recovery know where to look."""
    folder = get_step_directory(record, run_folder)
    record.log = str(folder / "step.log")
    own = folder if record.attempt == 1 else folder / f"attempt-{record.attempt}"
    record.notebook = str(own / "executed.ipynb") if record.in_kernel else None


@dataclass(frozen=True)
class Workshop:
    """What all the attempts of a run work with."""

    plan: Plan
    results: Results
    recorder: Recorder
    site: Site
    holds: Holds
    deployed_code: DeployedCode | None


class Attempt:
    def __init__(self, item: Item, session: Session, workshop: Workshop) -> None:
        assert item.record
        assert item.record.log
        self.record = record = item.record
        self.footprint = Footprint()
        self._item = item
        self._plan, self._results, self._recorder = workshop.plan, workshop.results, workshop.recorder
        self._site, self._holds = workshop.site, workshop.holds
        self._deployed_code = workshop.deployed_code
        self._has_started = False
        # The failed kernel that this attempt replaces, once it has passed so many cells.
        self._superseded: tuple[Hold, int] | None = None
        folder = Path(record.notebook or item.record.log).parent
        masker = Masker(self._plan.jobs.states_of(item), self._plan.masker.secrets)
        self._context = StepContext(
            self._plan.run_id, folder, record, self._changed, self._recorder.notice, masker, session
        )
        # The first step of a data job installs the filter for all of its steps.
        traced_path = item.node.file.parent if item.node.step.process else item.node.file
        self._opt_out_path = get_opt_out_path(self._recorder.folder.parent.parent, working_path(traced_path))
        self._context.traces_syscalls = not self._opt_out_path.exists()
        self._is_last = record.attempt > item.setting("retries")
        # Another try at a data job's step needs what the steps before it have left in the process.
        self._context.keeps_failed_kernel = self._plan.request.hold if self._is_last else bool(item.node.step.process)

    @property
    def deserves_another(self) -> bool:
        """One that failed before it started would fail alike."""
        return self.record.status == "failed" and self._has_started and not self._is_last

    async def carry_out(self) -> None:
        """Leaves the outcome in the record. Cancelling stops the step."""
        record = self.record
        try:
            decision = await asyncio.to_thread(self._results.check_cache, self._item, self._context.returns_path)
            if decision.reusable and record.attempt == 1:
                self._results.reuse(self._item, decision.reusable)
                await asyncio.to_thread(
                    copy_reused_files, record, decision.job, self._recorder.folder, self._context.masker
                )
                self.footprint = decision.reusable.footprint
                if self._deployed_code:
                    self._deployed_code.add_generated_files(self.footprint.written)
                if decision.tracker.has_refreshed:
                    self._recorder.set_result(record.name, decision.reusable)
            else:
                await self._run(decision)
        except asyncio.CancelledError:
            record.status = "stopped"
        except StepFailed as failure:
            record.status, record.error = "failed", failure.error
        except StepSkipped as cause:
            record.status, record.reason = "skipped", str(cause)
        except (ExpressionError, BadInput, FileNotFoundError) as error:
            record.status, record.error = "failed", StepError(name=type(error).__name__, message=str(error))
        except OSError as error:
            detail = f"{error.strerror}{f' ({error.filename})' if error.filename else ''}"
            message = f"nbrail cannot record the step: {detail}."
            record.status, record.error = "failed", StepError(name="OSError", message=message)
        except Exception as error:
            log.exception("Run %s could not carry out %s", self._plan.run_id, record.name)
            message = f"nbrail could not carry out the step: {error}"
            record.status, record.error = "failed", StepError(name=type(error).__name__, message=message)
        # Such as Kedro credentials, which only the step has seen.
        self._plan.masker.add_secrets(self._context.masker.secrets)
        mask_step(record, self._plan.masker)
        if record.error:
            record.error.message = storable(record.error.message)
        if record.started_at:
            record.ended_at = record.ended_at or now()

    async def _run(self, decision: CacheDecision) -> None:
        record, job, tracker = self.record, decision.job, decision.tracker
        self._context.masker.add_secrets(find_secret_settings(job.launch.env))
        for notice in () if self._plan.is_lone else decision.notices:
            self._recorder.notice(f"{self._item.node.step.file}: {notice}")
        # Whatever it does now, its earlier result no longer describes the world.
        self._recorder.set_result(record.name, None)
        tracker.check_inputs()
        if self._deployed_code:
            await asyncio.to_thread(self._deployed_code.check_started_scripts, str(job.file))
        if record.attempt == 1:
            record.reason = decision.reason and storable(self._context.masker.mask(decision.reason))
            await self._apply_resume(decision.resume)
        record.params, record.kernel = self._context.masker.mask(job.params), job.launch.kernel_name
        record.setup = setup_code(job, self._context.masker)
        record.status, record.started_at = "running", record.started_at or now()
        self._changed()
        self._has_started = True
        self._announce_retry()
        try:
            await self._site.run(self._item, job, self._context)
        except StepFailed as failure:
            await self._record_failure(failure, tracker)
            raise
        result = await asyncio.to_thread(self._build_result, decision)
        if self._deployed_code and (
            warning := await asyncio.to_thread(self._deployed_code.check_trace, self._context.trace)
        ):
            self._recorder.notice(f"{record.name} {warning}")
        if left_over := ", ".join(record.left_over[:3]):
            self._recorder.notice(f"{record.name} did not write {left_over}: it is left over from before.")
        record.status, record.ended_at = "succeeded", record.ended_at or now()
        self._item.node.scope.is_cut_short = self._context.skips_the_rest and self._item.node.scope.pipeline.is_job
        self._item.returns, self._item.token = record.returns, result.token
        self._recorder.set_result(record.name, result)
        self._changed()

    async def _apply_resume(self, resume: ResumeDecision) -> None:
        """For a step of a resumed run."""
        record, context, hold = self.record, self._context, resume.hold
        if resume.reason:
            self._recorder.notice(f"{record.name}: {resume.reason}")
        if hold and resume.in_held_kernel and self._holds.take(hold):
            await context.session.close()
            context.checkpoint, record.resumed = hold.session.checkpoint, True
            hold.session.move_to(context.session)
            return
        record.restarted = resume.loses_work
        if hold:
            self._superseded = hold, hold.completed_cells
        if resume.reason and self._item.node.step.process and self._item.node.after and not context.session.process:
            self._recorder.notice(
                f"{record.name} runs in a new process, without what the earlier steps had kept in memory."
            )

    def _changed(self) -> None:
        if self._superseded and (
            self.record.completed_cells > self._superseded[1] or self.record.status == "succeeded"
        ):
            self._holds.release_soon(self._superseded[0])
            self._superseded = None
        self._recorder.changed(self.record)

    async def _record_failure(self, failure: StepFailed, tracker: DependencyTracker) -> None:
        context, trace = self._context, self._take_trace()
        await asyncio.to_thread(self._record_footprint, tracker, trace, has_failed=True)
        if failure.error.name == PRIVILEGED_PROGRAM:
            self._opt_out_of_tracing(failure)
        elif self._is_last and self._plan.request.hold and context.session.process:
            context.session.move_to(held := Session())
            passed_cell_count = len(held.checkpoint.passed) if held.checkpoint else 0
            fingerprint = await asyncio.to_thread(
                tracker.build_fingerprint, context.passed_cells_trace or Trace(), passed_cell_count=passed_cell_count
            )
            self._holds.add(self._plan.run_id, self.record, held, fingerprint)

    def _opt_out_of_tracing(self, failure: StepFailed) -> None:
        """Later attempts run untraced. One starts at once if this attempt changed nothing."""
        self._opt_out_path.parent.mkdir(exist_ok=True)
        self._opt_out_path.touch()
        trace = self._context.trace
        has_effects = trace.written or trace.network or self._item.node.step.process or self.record.kind == "node"
        self._is_last = self._is_last and bool(has_effects)
        cause = failure.error.message.rpartition(" Set ")[0]
        failure.error.message = f"{cause} From now on the step runs untraced: run or resume it again."

    def _build_result(self, decision: CacheDecision) -> StepResult:
        tracker, trace = decision.tracker, self._take_trace()
        self._record_footprint(tracker, trace, has_failed=False)
        self.record.left_over = tracker.check_outputs()[:_LEFT_OVER_SHOWN]
        fingerprint = tracker.build_fingerprint(trace, hashes_all_files=self._plan.request.changed)
        fingerprint.run_params = self._results.run_params
        if self.record.resumed:
            fingerprint.obstacle = "The last success was resumed, and may depend on code typed into its kernel."
        return StepResult(run_id=self._plan.run_id, record=self.record, evidence=fingerprint, footprint=self.footprint)

    def _record_footprint(self, tracker: DependencyTracker, trace: Trace, *, has_failed: bool) -> None:
        self.footprint = tracker.build_footprint(trace, has_failed=has_failed)
        if self._deployed_code:
            self._deployed_code.add_generated_files(self.footprint.written)
        if (origin := self._plan.request.origin) and origin.schedule:
            append_written_paths(self.record, self.footprint.written)

    def _take_trace(self) -> Trace:
        """Also delete the files that carried the trace and the returned values, so that no later attempt finds them."""
        for path in (self._context.trace_path, self._context.returns_path, self._context.folder / "variables.json"):
            path.unlink(missing_ok=True)
        return self._context.trace

    def _announce_retry(self) -> None:
        if self.record.attempt > 1 and self.record.log:
            Path(self.record.log).parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(LogWriter(Path(self.record.log))) as step_log:
                step_log.write(f"\n══ attempt {self.record.attempt} ══\n")
