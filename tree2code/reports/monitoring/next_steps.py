"""Says what to do about each cause, with the command that does it."""

import shlex
from typing import NamedTuple

from tree2code.caller import is_command
from tree2code.reports.monitoring.causes import Action, Cause
from tree2code.reports.monitoring.evidence import CLEAR
from tree2code.reports.monitoring.setting import Setting
from tree2code.wording import words

_IN_BRIEF: dict[Action, str] = {
    "fix_feed": "Fix the feed.",
    "review": "Find out why.",
    "refresh": "Check the outcomes, and refresh the rates.",
    "calibrate": "Check the outcomes, and calibrate again.",
    "train": "Train again.",
    "none": "That need not be a change.",
}

_FEED_ADVICE = {
    "blank": "Ask whoever supplies {names} why the values stopped coming, and have them restored.",
    "filled": "Ask whoever supplies {names} whether blanks are now given a default, and have that undone.",
    "special_code": "Ask whoever supplies {names} why the use of the code changed.",
    "new_categories": (
        "If these are new spellings of old categories, have the feed of {names} use the old ones. "
        "If they are truly new, train again once their outcomes are known."
    ),
    "unit": "Have the feed of {names} go back to the unit that the model was made with.",
    "stuck": "Ask whoever supplies {names} whether a default has taken the place of the real values.",
    "out_of_range": (
        "Look in the feed of {names} for a new unit or a placeholder, such as 9999. "
        "If the values are real, train again once their outcomes are known."
    ),
}
_RECENT_FILE = "recent.csv"


class NextStep(NamedTuple):
    """Advice, which names no file, and then the lines that say how to follow it."""

    advice: str
    how: list[str]


def step_in_brief(setting: Setting, cause: Cause) -> str:
    """Return what to do about a cause, in a few words."""
    step = _IN_BRIEF[cause.action]
    if _may_be_flattery(setting, cause):
        step = "The baseline may flatter the model: replace it before you train again."
    if cause.action in ("refresh", "calibrate", "train") and _broken_feeds(setting, cause):
        return f"Fix the feed first. {step}"
    return step


def next_step(setting: Setting, cause: Cause) -> NextStep:
    """Return what to do about a cause."""
    if cause.action == "none":
        advice = "To follow one group over time, give a copy of the model a baseline of its rows, with `import --data`."
        return NextStep(" ".join([advice, *_mending(setting, cause)]), [])
    if cause.action == "fix_feed":
        return _feed_step(setting, cause)
    if cause.action == "review":
        sentences = [
            "Find out whether the change is meant, as after a new campaign or channel.",
            "If it is here to stay, make these rows the baseline.",
            *_mending(setting, cause),
        ]
        return NextStep(" ".join(sentences), _on_recent_rows(setting, cause, "import", output="rebased.json"))

    first = []
    if cause.ongoing is False:
        first.append("The last period does not show it, so find out first whether it has passed.")
    first += _mending(setting, cause)
    step = _training_step(setting, cause) if cause.action == "train" else _rates_step(setting, cause)
    return NextStep(" ".join([*first, step.advice]), step.how)


def _broken_feeds(setting: Setting, cause: Cause) -> list[Cause]:
    """Return the other causes whose feeds have spoilt some of the rows that the advice for this one would use."""
    feeds = [other for other in setting.drift.causes if other.action == "fix_feed" and other is not cause]
    if _takes_all_rows(setting, cause):
        return feeds
    recent = set(setting.timeline[setting.timeline.index(cause.since or "") :])
    return [feed for feed in feeds if not feed.periods or not recent.isdisjoint(feed.periods)]


def _takes_all_rows(setting: Setting, cause: Cause) -> bool:
    return cause.since is None or cause.since == setting.timeline[0]


def _mending(setting: Setting, cause: Cause) -> list[str]:
    """Return the sentence that says which feeds to mend before the rows are used, if there are any."""
    feeds = _broken_feeds(setting, cause)
    numbers = [str(number) for number, other in enumerate(setting.drift.causes, 1) if other in feeds]
    if not numbers:
        return []
    which = "feed of cause" if len(numbers) == 1 else "feeds of causes"
    return [f"Before you use these rows, fix the {which} {words.listing(numbers, 'and')}, and correct the rows."]


def _feed_step(setting: Setting, cause: Cause) -> NextStep:
    names = words.listing([setting.label(column) for column in cause.inputs], "and")
    model = setting.model
    is_used = any(model.input_positions[column] in model.used_features for column in cause.inputs)
    advice = _FEED_ADVICE[cause.kind].format(names=names)
    if cause.kind in ("new_categories", "out_of_range"):  # their advice may end in training
        advice = " ".join([advice, *_mending(setting, cause)])
    if cause.ongoing is False:
        advice = f"The last period does not show it. If it was not put right on purpose: {advice}"
    if not is_used:
        return NextStep(advice, [])
    how = [
        f"With those rows corrected in {'corrected.csv' if _in_shell(setting) else '`corrected`'}, score them again:",
        _command(setting, "predict", "corrected.csv", output="rescored.csv"),
    ]
    return NextStep(advice, how)


def _rates_step(setting: Setting, cause: Cause) -> NextStep:
    advice = "Make sure that these outcomes have had time to show, and are defined as the baseline's were. Then "
    if cause.action == "refresh":
        how = _on_recent_rows(setting, cause, "refresh", output="refreshed.json")
        return NextStep(f"{advice}give the same rules their new rates.", how)
    calibration = setting.model.provenance.calibration
    method = "isotonic" if calibration and calibration.method == "isotonic" else "platt"
    how = _on_recent_rows(setting, cause, "import", calibrate=method, output="recalibrated.json")
    return NextStep(f"{advice}calibrate the model again.", how)


def _training_step(setting: Setting, cause: Cause) -> NextStep:
    model = setting.model
    options = {"target": setting.target or model.target or "OUTCOME"}
    if model.policy:
        options["policy"] = "policy.toml"
    if model.provenance.settings:
        advice = "Train a new model on recent rows, with the options that made this one."
        how = _on_recent_rows(setting, cause, "train", None, **options, output="retrained.json")
    else:
        advice = "Fit the model again in its own library, on recent rows, and import it."
        how = _on_recent_rows(setting, cause, "import", "REFITTED", **options, output="retrained.json")
    if cause.kind == "ranking" and cause.level_strength > CLEAR:
        stopgap = "`tree2code refresh`" if model.is_single_tree else "calibrating again"
        advice += f" Until then, {stopgap} would put the level right, though not the ranking."
    if not _may_be_flattery(setting, cause):
        return NextStep(advice, how)
    doubt = (
        "The baseline is taken to be of the rows that the model was fitted on, and any other rows rank worse than "
        "those. So first make these rows the baseline. If their AUC is too low for you, or falls further:"
    )
    rebasing = _on_recent_rows(setting, cause, "import", output="rebased.json")
    return NextStep(f"{doubt} {advice[0].lower()}{advice[1:]}", [*rebasing, how[-1]])


def _may_be_flattery(setting: Setting, cause: Cause) -> bool:
    """Return whether the ranking may only seem weaker, as it does from the first row on if the baseline flatters."""
    return cause.kind == "ranking" and _takes_all_rows(setting, cause) and setting.is_baseline_flattering


def _on_recent_rows(setting: Setting, cause: Cause, name: str, model: str | None = "", **options: str) -> list[str]:
    """Return a command on the rows since a cause began, after a line that says where to put them, if they must move."""
    if setting.target:
        options = {"target": setting.target} | options
    is_spoilt = bool(_broken_feeds(setting, cause))
    rows = "the corrected rows" if is_spoilt else "the rows"
    if not _takes_all_rows(setting, cause):
        rows += f" from {setting.part_name(cause.since or '')} on"
    elif setting.origin.file and not is_spoilt:
        return [_command(setting, name, setting.origin.file, model, **options)]
    place = _RECENT_FILE if _in_shell(setting) else "`recent`"
    return [f"With {rows} in {place}:", _command(setting, name, _RECENT_FILE, model, **options)]


def _in_shell(setting: Setting) -> bool:
    """Return whether to spell commands for a shell. A Python caller who holds a model gets calls."""
    return is_command.get() or setting.model_file is not None


def _command(setting: Setting, name: str, data: str, model: str | None = "", **options: str) -> str:
    """Return a command on a file of rows. It takes the monitored model, unless `model` is another, or None."""
    if _in_shell(setting):
        parts = ["tree2code", name]
        if model is not None:
            parts.append(model or setting.model_file or "model.json")
        parts += ["--data", data] if name == "import" else [data]
        for option, value in options.items():
            parts += ["-o" if option == "output" else f"--{option}", value]
        return f"    {shlex.join(parts)}"
    rows = repr(data) if data == setting.origin.file else data.removesuffix(".csv")
    arguments = [] if model is None else [model.lower() or "model"]
    arguments.append(f"data={rows}" if name == "import" else rows)
    saving = ""
    if name == "import":
        name, saving = "convert", f".save({options.pop('output')!r})"
    arguments += [f"{option}={value!r}" for option, value in options.items()]
    return f"    tree2code.{name}({', '.join(arguments)}){saving}"
