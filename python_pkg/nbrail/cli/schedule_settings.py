"""A schedule's settings, from the options of `nbrail schedule add` and `edit`, and in words."""

lazy from argparse import Namespace
lazy from typing import Any

from nbrail.errors import BadInput, did_you_mean

from .output import duration, read_secret, short_path

_TRIGGERS = ("cron", "files", "after")
_OWN = (*_TRIGGERS, "name", "timezone", "settle", "overlap", "missed", "deployed", "paused", "keep_runs", "keep_days")
_OF_REQUEST = ("output", "hide_code", "changed", "hold", "timeout", "cell_timeout", "workers", "kernel", "engine")
_OF_NOTIFY = ("on", "slow_after", "attach_report")


def with_options(settings: Any, arguments: Namespace) -> Any:
    """What is not among the `arguments` stays."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    if not given.keys().isdisjoint(_TRIGGERS):
        settings |= dict.fromkeys(_TRIGGERS)
    for holder, names in _places(settings):
        holder |= {name: given[name] for name in names if name in given}
    settings["env"] |= dict(arguments.variable)
    if arguments.notify:
        settings["notify"]["urls"] = [read_secret("URL") if url == "-" else url for url in arguments.notify]
    return settings


def edited(schedule: Any, arguments: Namespace) -> Any:
    settings = {name: schedule[name] for name in (*_OWN, "request", "notify", "env")}
    request = settings["request"]
    for name in arguments.unset:
        _unset(settings, name)
    request["target"] = arguments.target or request["target"]
    for name, text in arguments.parameter:
        request["params"].pop(name, None)
        request["text_params"][name] = text
    return with_options(settings, arguments)


def facts_of(schedule: Any) -> list[tuple[str, Any]]:
    """Those that differ from the defaults."""
    request, notify = schedule["request"], schedule["notify"]
    facts = [("Parameter", f"{name} = {value}") for name, value in schedule["parameter_texts"].items()]
    facts += [("Argument", f"{name} = {value}") for name, value in request["arguments"].items()]
    facts += [("Variable", name) for name in schedule["env"]]
    outputs = request["output"] if isinstance(request["output"], list) else [request["output"] or ""]
    facts += [("Files", short_path(schedule["files"] or "")), *(("Output", short_path(path)) for path in outputs)]
    facts += [("Kernel", request["kernel"]), ("Engine", request["engine"])]
    facts += [("Timeout", request["timeout"] and duration(request["timeout"]))]
    usual = {"overlap": "queue", "missed": "latest"}
    facts += [(name.title(), schedule[name]) for name in usual if schedule[name] != usual[name]]
    kept = [f"{count:g} {unit}" for unit in ("runs", "days") if (count := schedule[f"keep_{unit}"])]
    occasions = [*notify["on"], *([f"a run over {duration(notify['slow_after'])}"] if notify["slow_after"] else [])]
    told = notify["urls"] and f"{', '.join(notify['urls'])} of {', '.join(occasions)}"
    return [*facts, ("Keeps", " or ".join(kept)), ("Notifies", told)]


def _places(settings: Any) -> list[tuple[Any, tuple[str, ...]]]:
    return [(settings, _OWN), (settings["request"], _OF_REQUEST), (settings["notify"], _OF_NOTIFY)]


def _unset(settings: Any, name: str) -> None:
    """A parameter or variable goes before an option of the same name."""
    request = settings["request"]
    places = [
        *(
            (holder, {key: key for key in holder})
            for holder in (request["params"], request["text_params"], request["arguments"], settings["env"])
        ),
        *((holder, {key.replace("_", "-"): key for key in keys}) for holder, keys in _places(settings)),
        (settings["notify"], {"notify": "urls"}),
    ]
    for holder, keys in places:
        if name in keys:
            holder.pop(keys[name], None)
            return
    offer = did_you_mean(name, [key for _, keys in places for key in keys])
    raise BadInput(f"The schedule has no parameter, variable or option '{name}'.{offer}")
