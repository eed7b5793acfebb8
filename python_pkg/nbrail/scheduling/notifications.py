"""Tells people how a scheduled run went, through Apprise. All of it blocks."""

import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlencode

lazy import apprise
lazy from apprise import NotifyBase

from nbrail.engine.delivery import render_step
from nbrail.errors import BadInput, NbrailError
from nbrail.files import write_atomically
from nbrail.model.run import Run, StepRun
from nbrail.model.schedule import Occasion, Schedule, Tick
from nbrail.process.network import NetworkProcess
from nbrail.process.startup import skip_iri_grammar
from nbrail.runtime.jobs.config import as_flag, read_config

from .cron import zone_named

Kind = Literal["info", "success", "warning", "failure"]

_MASK = "://****/"
_FAILURES_TOLD = 5
_LONGEST_ERROR = 1000
_PATIENCE_SECONDS = 120
_USER_ERROR, _PLATFORM_ERROR = "notified_on_job_failure_user_error", "notified_on_job_failure_platform_error"


@dataclass(frozen=True)
class Message:
    kind: Kind
    title: str
    body: str
    # The step whose executed notebook to attach as HTML.
    report: StepRun | None = None


class AddressBook:
    """The URLs hold passwords and tokens, so they stay in private files and out of the store."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "notifications"

    def urls(self, owner: str) -> list[str]:
        path = self._folder / f"{owner}.json"
        return list(json.loads(path.read_bytes())) if path.exists() else []

    def keep(self, owner: str, urls: list[str]) -> None:
        if urls:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._folder / f"{owner}.json", json.dumps(urls).encode())
        else:
            (self._folder / f"{owner}.json").unlink(missing_ok=True)

    def resolve(self, owner: str, given: list[str]) -> list[str]:
        """A client hands back masked the URLs that it leaves as they are. Raises BadInput."""
        known = self.urls(owner)
        by_mask = dict(zip(masked(known), known, strict=True))
        if any(url not in by_mask and _MASK in url for url in given):
            raise BadInput(f"A URL with {_MASK} is the mask of one that this schedule does not have. Give it whole.")
        return [by_mask.get(url, url.strip()) for url in given]

    def set_mail(self, url: str | None) -> None:
        if url and not (_service(url) and url.lower().startswith("mailto")):
            raise BadInput("The mail server's URL must start with mailto:// or mailtos://.")
        self.keep("mail", [url] if url else [])

    def mail_to(self, addresses: list[str]) -> list[str]:
        """Empty until mail is configured."""
        servers = self.urls("mail") if addresses else []
        return [f"{url}{'&' if '?' in url else '?'}{urlencode({'to': ','.join(addresses)})}" for url in servers]


def masked(urls: list[str]) -> list[str]:
    """A webhook's path is its secret, so no more than the kind of service is shown. Raises BadInput."""
    for url in urls:
        _service(url)
    return [f"{url.partition('://')[0]}{_MASK}{place}" for place, url in enumerate(urls, 1)]


def contacts_of(target: str, occasion: Occasion | Literal["deploy"], run: Run | None = None) -> list[str]:
    """From a data job's config.ini. Raises JobError."""
    if not os.path.isdir(target):
        return []
    config, key = read_config(target), "enable_execution_notifications"
    if occasion != "deploy" and not as_flag(key, config.get("contacts", key), True):
        return []
    listed = config.contacts
    if occasion != "failure":
        return listed.get(f"notified_on_job_{'deploy' if occasion == 'deploy' else 'success'}", [])
    is_users = bool(run and any(step.error and step.error.name != "KernelDied" for step in run.steps))
    # A failure is never dropped because only the other list has addresses.
    first, second = (_USER_ERROR, _PLATFORM_ERROR) if is_users else (_PLATFORM_ERROR, _USER_ERROR)
    return listed.get(first) or listed.get(second, [])


def compose(schedule: Schedule, tick: Tick, run: Run | None, occasion: Occasion | Literal["slow"]) -> Message:
    headlines: dict[str, tuple[Kind, str]] = {
        "failure": ("failure", "failed" if run else "could not start"),
        "recovery": ("success", "succeeded again"),
        "success": ("success", "succeeded"),
        "slow": ("warning", f"has been running for over {schedule.notify.slow_after or 0:g} s"),
    }
    kind, verb = headlines[occasion]
    telling = [step for step in run.steps if step.error or step.status == "running"] if run else []
    # These come first, since some services take only a short text.
    causes = [*map(_about, telling[:_FAILURES_TOLD]), run.error or ""] if run else tick.notes
    facts = [f"Run: {run.id}"] if run else []
    facts.append(f"Tick: {tick.time.astimezone(zone_named(schedule.timezone)):%Y-%m-%d %H:%M} {schedule.timezone}")
    body = "\n\n".join(filter(None, [*causes, "\n".join([*facts, f"Target: {schedule.request.target}"])]))
    steps = telling or (run.steps[::-1] if run else [])
    report = next((step for step in steps if step.notebook and schedule.notify.attach_report), None)
    return Message(kind, f"{schedule.name} {verb}", body, report)


def send(urls: list[str], message: Message, env: dict[str, str]) -> list[str]:
    """Send `message` with the proxies and CA bundle of `env`. Return the errors, and never raise."""
    try:
        return NetworkProcess(env, "/").call(_send_to_all, urls, message) if urls else []
    except (NbrailError, OSError) as error:
        return [f"The notification failed: {error}"]


def _send_to_all(urls: list[str], message: Message) -> list[str]:
    """A report that cannot be sent does not block the message."""
    skip_iri_grammar()
    problems, report = [], None
    with tempfile.TemporaryDirectory() as folder:
        try:
            if message.report:
                page = render_step(message.report, "report.html", hide_code=False, root=None)
                Path(folder, "report.html").write_bytes(page)
                report = f"{folder}/report.html"
        except Exception as error:
            problems.append(f"The report could not be made: {error!r}")
        for url in urls:
            problem = _send_to(url, message, report)
            if problem and report and not _send_to(url, message, None):
                problem += " It was then sent without the report."
            problems += [problem] if problem else []
    return problems


def _send_to(url: str, message: Message, attachment: str | None) -> str | None:
    try:
        service, title = _service(url), " ".join(message.title.split())
        # By default Apprise hands over a text that is too long, and Discord, Pushover and others refuse it.
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM and "overflow=" not in url:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        result = apprise.Apprise(service).notify(
            message.body, title, message.kind, body_format="text", attach=attachment, timeout=_PATIENCE_SECONDS
        )
    except Exception as error:
        return f"The notification failed: {error!r}"
    causes = " ".join(entry.message for entry in result.logs())
    return None if result else f"The notification by {service.service_name} failed. {causes}".strip()


def _service(url: str) -> NotifyBase:
    asset = apprise.AppriseAsset(app_id="nbrail", app_desc="nbrail")
    if not (service := apprise.Apprise.instantiate(url, asset=asset)):
        # Not quoted whole, since it may hold a password.
        scheme = re.match(r"\w+://|", url)
        raise BadInput(f"Apprise does not understand the URL {scheme and scheme[0]}….")
    return service


def _about(step: StepRun) -> str:
    cell = step.error.cell if step.error else step.current_cell and step.current_cell.cell
    error = f"\n{step.error.name}: {step.error.message[:_LONGEST_ERROR]}" if step.error else ""
    return f"Step {step.name}{f', cell {cell}' if cell else ''}{error}"
