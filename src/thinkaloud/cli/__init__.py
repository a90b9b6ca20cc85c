"""The command line. Each command is a public function, whose signature gives its options."""

import atexit
import gc
import json
import logging
import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any, NoReturn

import thinkaloud
from thinkaloud.core.console import log, printable
from thinkaloud.core.errors import UserError, unknown

# command: (public function, summary)
COMMANDS = {
    "demo": ("demo", "Collect, train and evaluate on a small BabyAI level"),
    "collect": ("collect", "Record a teacher's demonstrations"),
    "import": ("import_data", "Make a dataset from your own logs"),
    "inspect": ("inspect", "Check and describe a dataset"),
    "export": ("export", "Write an agent as ONNX, or a dataset as a step table"),
    "train": ("train", "Train an agent"),
    "eval": ("evaluate", "Evaluate an agent"),
    "preview": ("preview", "List the thoughts and acts that a guard will stop"),
    "label": ("label", "Infer the reasoning behind unlabelled steps"),
    "program": ("program", "Print or write learned procedures as Python"),
    "view": ("view", "Write a page that replays episodes"),
    "play": ("play", "Watch and steer an agent in the terminal"),
    "reproduce": ("reproduce", "Rerun an experiment from the papers"),
}


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # the process is ours: spare it a second of searching imports for cycles
        gc.set_threshold(20_000)
        atexit.register(_skip_last_collection)
    words = list(sys.argv[1:] if arguments is None else arguments)
    as_json = "--json" in words
    words = [word for word in words if word != "--json"]
    if not words or words[0] in ("-h", "--help"):
        print(_overview())
        return
    if words[0] == "--version":
        print(thinkaloud.__version__)
        return

    notices = _Notices()
    log.addHandler(notices)
    speaks = os.environ.get("RANK", "0") == "0"  # under torchrun, one process reports
    log.setLevel(logging.INFO if speaks else logging.ERROR)
    try:
        result = _run(words[0], words[1:], as_json)
        text = json.dumps(asdict(result), default=str) if as_json else printable(str(result))
        if speaks:
            print(text, flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        _fail(str(error), 2)
    except KeyboardInterrupt:
        _fail("Interrupted.", 130)
    finally:
        log.removeHandler(notices)


def _skip_last_collection() -> None:
    """Not once a pretrained model has imported Triton, which would print a page of "leaks"."""
    if "triton" not in sys.modules:
        gc.freeze()


def _run(command: str, words: list[str], as_json: bool) -> Any:
    if command not in COMMANDS:
        raise unknown("command", command, COMMANDS)
    while "--import" in words[:-1]:
        from thinkaloud.tasks.user_code import import_users_module

        at = words.index("--import")
        import_users_module(words[at + 1])
        del words[at : at + 2]
    options = Counter(x.partition("=")[0].replace("_", "-") for x in words if x.startswith("--"))
    if twice := [name for name, count in options.items() if count > 1 and name != "--guard"]:
        raise UserError(f"{twice[0]} is given twice. Give it once, followed by all its values.")
    import tyro

    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    function = getattr(thinkaloud, COMMANDS[command][0])
    # Users' environments may print, and with --json the result must stand alone.
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        flags = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
        return tyro.cli(function, prog=f"thinkaloud {command}", args=words, config=flags)


def _overview() -> str:
    commands = "\n".join(f"  {name:10} {summary}" for name, (_, summary) in COMMANDS.items())
    return (
        f"usage: thinkaloud COMMAND [OPTIONS]\n\n{thinkaloud.__doc__}\n\n{commands}\n\n"
        "Every command takes --help, and --json to print its result as one JSON object.\n"
        "--import FILE first imports a file of yours that registers parts or environments."
    )


def _fail(message: str, status: int) -> NoReturn:
    print(f"thinkaloud: {printable(message)}", file=sys.stderr)
    sys.exit(status)


class _Notices(logging.Handler):
    """Prints each warning once, though a command may open a run several times."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message not in self._warned:
            # sys.stderr is looked up each time, since a progress bar replaces it.
            print(printable(message), file=sys.stderr)
        if record.levelno >= logging.WARNING:
            self._warned.add(message)
