"""The screen of `play`. Text is only ever given to it as fragments, which hold no markup."""

import asyncio
import textwrap
from collections.abc import Callable

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.data_structures import Point
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    ScrollOffsets,
    VSplit,
    Window,
)
from prompt_toolkit.layout.processors import BeforeInput

from thinkaloud.core.console import printable
from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.viewer.glyphs import lines_of
from thinkaloud.viewer.observations import reading_text
from thinkaloud.viewer.session import Passage, Session

KEYS = "space pause  s step  t thought  m mission  n next  r restart  +/- speed  q quit"
HINTS = {
    "thought": "Enter imposes it. An empty one lets the agent think again. Esc cancels.",
    "mission": "Enter gives it to the agent. An empty one restores the level's. Esc cancels.",
}
OUTCOME_STYLES = {Outcome.SUCCESS: "ansigreen", Outcome.FAILURE: "ansired"}
FAINT = "ansibrightblack"
NARROWEST_PANEL = 30
SLOWEST, FASTEST = 0.5, 200  # steps a second

type Line = tuple[str, str]  # a style and a text


class Screen:
    def __init__(self, session: Session, speed: float, paused: bool) -> None:
        self.session, self.speed, self.paused = session, speed, paused
        self.asking: str | None = None  # "thought" or "mission", while one is being typed
        self.complaint = ""
        self.entry = Buffer(multiline=False, accept_handler=self._accept)
        self._draw_world()
        self.application: Application[None] = Application(
            self._layout(), key_bindings=self._bindings(), full_screen=True
        )
        self.application.ttimeoutlen = 0.05  # how long Esc waits to see if it starts a sequence

    def run(self) -> None:
        def start_stepping() -> None:
            self.application.create_background_task(self._keep_stepping())

        self.application.run(start_stepping, set_exception_handler=False)

    async def _keep_stepping(self) -> None:
        while True:
            await asyncio.sleep(1 / self.speed)
            if self.session.can_step and not (self.paused or self.asking):
                self._do(self.session.step)

    def _do(self, change: Callable[[], object]) -> None:
        """A mistake in what was typed is shown and pauses the agent. Other errors end the play."""
        self.complaint = ""
        try:
            change()
            self._draw_world()
        except UserError as error:
            self.complaint, self.paused = str(error), True
        except Exception as error:
            self.application.exit(exception=error)
        self.application.invalidate()

    def _bindings(self) -> KeyBindings:
        session, bindings = self.session, KeyBindings()
        watching = Condition(lambda: self.asking is None)
        actions: dict[tuple[str, ...], Callable[[], object]] = {
            (" ", "p"): lambda: setattr(self, "paused", not self.paused),
            ("s", "right"): self._step_once,
            ("t",): lambda: self._ask("thought"),
            ("m",): lambda: self._ask("mission"),
            ("n",): lambda: session.begin(session.episode + 1),
            ("r",): lambda: session.begin(session.episode),
            ("+", "="): lambda: self._change_speed(2),
            ("-",): lambda: self._change_speed(1 / 2),
            ("q", "c-d"): lambda: self.application.exit(),
        }

        def bind(key: str, action: Callable[[], object], when: Condition | bool) -> None:
            bindings.add(key, filter=when, eager=True)(lambda _: self._do(action))

        for keys, action in actions.items():
            for key in keys:
                bind(key, action, watching)
        bind("escape", lambda: self._ask(None), Condition(lambda: self.asking is not None))
        bind("c-c", lambda: self._ask(None) if self.asking else self.application.exit(), True)
        return bindings

    def _step_once(self) -> None:
        self.paused = True
        self.session.step()

    def _change_speed(self, factor: float) -> None:
        self.speed = min(FASTEST, max(SLOWEST, self.speed * factor))

    def _ask(self, kind: str | None) -> None:
        self.asking = kind
        self.entry.reset()
        self.application.layout.focus(self.entry if kind else self.panel)

    def _accept(self, entry: Buffer) -> bool:
        give = self.session.give_thought if self.asking == "thought" else self.session.give_mission
        text = entry.text
        self._ask(None)
        self._do(lambda: give(text))
        return False

    def _layout(self) -> Layout:
        world = Window(
            FormattedTextControl(
                lambda: self.world, get_cursor_position=lambda: self.focus, show_cursor=False
            ),
            width=self._world_width,
            scroll_offsets=ScrollOffsets(top=4, bottom=4, left=8, right=8),
        )
        words = FormattedTextControl(self._panel, focusable=True, show_cursor=False)
        self.panel = Window(words, wrap_lines=True)  # for characters that are two columns wide
        prompt = BeforeInput(lambda: f"{self.asking}> ", "bold")
        entry = Window(BufferControl(self.entry, input_processors=[prompt]), height=1)
        rows = [
            VSplit([world, self.panel], padding=2),
            Window(FormattedTextControl(self._footer), height=1, style="reverse"),
            ConditionalContainer(entry, Condition(lambda: self.asking is not None)),
        ]
        return Layout(HSplit(rows), self.panel)

    def _draw_world(self) -> None:
        self.picture = picture = self.session.picture()
        self.focus = Point(0, 0)
        if picture is None:
            shown = self.session.readings().items()
            lines = [
                [("", _one_line(f"{name}: {reading_text(value):<10}"))] for name, value in shown
            ]
        else:
            lines = lines_of(picture)
            (x, y), (across, down) = picture.focus, picture.characters
            self.focus = Point(round(x * across), round(y * down))
        self.world: StyleAndTextTuples = [part for line in lines for part in (("", "\n"), *line)]
        del self.world[:1]
        self.columns = max((sum(len(text) for _, text in line) for line in lines), default=0)

    def _world_width(self) -> int:
        available = self.application.output.get_size().columns
        return min(self.columns, max(available - NARROWEST_PANEL - 2, available // 2))

    def _footer(self) -> str:
        return f" {HINTS[self.asking] if self.asking else KEYS}"

    def _panel(self) -> StyleAndTextTuples:
        size = self.application.output.get_size()
        width = max(1, size.columns - self._world_width() - 3)

        def wrapped(lines: list[Line]) -> list[Line]:
            parts = (
                (style, textwrap.wrap(_one_line(text), width) or [""]) for style, text in lines
            )
            return [(style, f"{text}\n") for style, texts in parts for text in texts]

        legend = self.picture.legend.splitlines() if self.picture else []
        present, foot = wrapped(self._present()), wrapped([(FAINT, line) for line in legend])
        room = max(0, size.rows - 2 - len(present) - len(foot))
        earlier = [(FAINT, str(each)) for each in self.session.passages[-2 : -room - 2 : -1]]
        return [*present, *[*wrapped(earlier), *[("", "\n")] * room][:room], *foot]

    def _present(self) -> list[Line]:
        session, gap = self.session, ("", "")
        pace = "paused" if self.paused else f"{self.speed:g} steps/s"
        status = f"episode {session.episode}, step {session.steps}"
        lines = [(FAINT, f"{status}, {pace}" if session.can_step else status)]
        if self.complaint:
            lines.append(("ansired bold", self.complaint))
        if session.mission is not None:
            title = "Your mission (m Enter clears)" if session.typed_mission else "Mission"
            lines += [gap, (FAINT, title), ("", session.mission)]
        last = session.passages[-1] if session.passages else Passage(0, None, False)
        if session.typed_thought is not None:
            title = "Your thought (t Enter clears)"
            lines += [gap, (FAINT, title), ("ansiyellow bold", session.typed_thought)]
        elif last.reasoning and not last.imposed:
            title = "Call stack" if session.task.spaces.self_ending else "Thought"
            lines += [gap, (FAINT, title), ("ansicyan bold", last.reasoning)]
        caption = self.picture.caption if self.picture else ""
        doing = ", ".join(filter(None, [*last.actions[-1:], caption]))
        lines += [gap, ("", doing)] * bool(doing)
        if session.outcome is not None:
            halted = session.outcome == Outcome.HALTED
            advice = "t gives it another thought" if halted else "n starts the next episode"
            style = f"{OUTCOME_STYLES.get(session.outcome, 'ansiyellow')} bold"
            lines += [gap, (style, session.ending), (FAINT, advice)]
        return [*lines, gap]


def _one_line(text: str) -> str:
    return printable(text.replace("\n", " ").replace("\t", " "))
