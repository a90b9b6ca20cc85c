"""The screen of `play`. Text is only ever given to it as fragments, which hold no markup."""

import asyncio
import sys
import textwrap
from collections.abc import Callable

from prompt_toolkit import layout
from prompt_toolkit.application import Application, get_app_session
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.data_structures import Point
from prompt_toolkit.filters import Condition, FilterOrBool
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import FormattedTextControl, Window
from prompt_toolkit.layout.processors import BeforeInput

from thinkaloud.core.console import printable
from thinkaloud.core.episode import Outcome
from thinkaloud.core.errors import UserError
from thinkaloud.rollout.loop import LONGEST_EPISODE
from thinkaloud.viewer.render import to_characters
from thinkaloud.viewer.session import Session, TranscriptLine
from thinkaloud.viewer.values import reading_text

HINTS = {
    None: "space pause  s step  t thought  m mission  n next  r restart  +/- speed  q quit",
    "thought": "Enter imposes it. An empty one lets the agent think again. Esc cancels.",
    "mission": "Enter gives it to the agent. An empty one restores the level's. Esc cancels.",
}
OUTCOME_STYLES = {Outcome.SUCCESS: "ansigreen", Outcome.FAILURE: "ansired"}
FAINT = "ansibrightblack"
NARROWEST_PANEL = 30
SLOWEST, FASTEST = 0.5, 200  # steps a second

type Line = tuple[str, str]  # a style and a text


def watch(session: Session, speed: float, paused: bool) -> None:
    """Show the screen or, without a terminal, play the episode to its end."""
    if sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty():
        return Screen(session, speed, paused).run()
    while session.outcome is None and len(session.actions) < LONGEST_EPISODE:
        session.step()


class Screen:
    def __init__(self, session: Session, speed: float, paused: bool) -> None:
        self.session, self.speed, self.paused = session, speed, paused
        self.asking: str | None = None  # "thought" or "mission", while one is being typed
        self.typing = Condition(lambda: self.asking is not None)
        self.error = ""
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
            if not (self.session.outcome or self.paused or self.asking):
                self.paused = not self._try(self.session.step)

    def _try(self, change: Callable[[], object]) -> bool:
        """A user's mistake is shown until the next key. Other errors end the play."""
        self.application.invalidate()
        try:
            change()
            self._draw_world()
            return True
        except UserError as error:
            self.error = str(error)
        except Exception as error:
            self.application.exit(exception=error)
        return False

    def _bindings(self) -> KeyBindings:
        session, bindings = self.session, KeyBindings()

        def bind(
            keys: list[str], action: Callable[[], object], when: FilterOrBool = ~self.typing
        ) -> None:
            def on_key(_: object) -> None:
                self.error = ""
                self._try(action)

            for key in keys:
                bindings.add(key, filter=when, eager=True)(on_key)

        bind([" ", "p"], lambda: setattr(self, "paused", not self.paused))
        bind(["s", "right"], self._step_once)
        bind(["t"], lambda: self._ask("thought"))
        bind(["m"], lambda: self._ask("mission"))
        bind(["n"], lambda: session.begin(session.episode + 1))
        bind(["r"], lambda: session.begin(session.episode))
        bind(["+", "="], lambda: self._change_speed(2))
        bind(["-"], lambda: self._change_speed(1 / 2))
        bind(["q", "c-c", "c-d"], lambda: self.application.exit())
        bind(["escape", "c-c"], lambda: self._ask(None), self.typing)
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
        self._try(lambda: give(text))
        return False

    def _layout(self) -> layout.Layout:
        picture = FormattedTextControl(lambda: self.world, get_cursor_position=lambda: self.focus)
        margins = layout.ScrollOffsets(top=4, bottom=4, left=8, right=8)
        world = Window(picture, self._world_width, scroll_offsets=margins)
        words = FormattedTextControl(self._panel, focusable=True, show_cursor=False)
        self.panel = Window(words, wrap_lines=True)  # for characters that are two columns wide
        hint = FormattedTextControl(lambda: f" {HINTS[self.asking]}")
        prompt = BeforeInput(lambda: f"{self.asking}> ", "bold")
        entry = Window(layout.BufferControl(self.entry, input_processors=[prompt]), height=1)
        rows = [
            layout.VSplit([world, self.panel], padding=2),
            Window(hint, height=1, style="reverse"),
            layout.ConditionalContainer(entry, self.typing),
        ]
        return layout.Layout(layout.HSplit(rows), self.panel)

    def _draw_world(self) -> None:
        self.picture = picture = self.session.picture()
        self.focus = Point(0, 0)
        if picture is None:
            shown = self.session.readings().items()
            lines = [[("", _one_line(f"{name}: {reading_text(it):<10}"))] for name, it in shown]
            width = get_app_session().output.get_size().columns // 2
            for paragraph in "\n\n".join(self.session.texts()).splitlines():
                wrapped = textwrap.wrap(_one_line(paragraph), max(1, width)) or [""]
                lines += [[("", line.ljust(width))] for line in wrapped]
        else:
            lines = to_characters(picture)
            (x, y), (across, down) = picture.focus, picture.characters
            self.focus = Point(round(x * across), round(y * down))
        self.world: StyleAndTextTuples = [part for line in lines for part in (("", "\n"), *line)]
        del self.world[:1]
        self.columns = max((sum(len(text) for _, text in line) for line in lines), default=0)

    def _world_width(self) -> int:
        available = self.application.output.get_size().columns
        return min(self.columns, max(available - NARROWEST_PANEL - 2, available // 2))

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
        earlier = [(FAINT, str(each)) for each in self.session.lines[-2 : -room - 2 : -1]]
        return [*present, *[*wrapped(earlier), *[("", "\n")] * room][:room], *foot]

    def _present(self) -> list[Line]:
        session, gap = self.session, ("", "")
        pace = "paused" if self.paused else f"{self.speed:g} steps/s"
        status = f"episode {session.episode}, step {len(session.actions)}"
        lines = [(FAINT, status if session.outcome else f"{status}, {pace}")]
        if self.error:
            lines.append(("ansired bold", self.error))
        if session.mission is not None:
            title = "Your mission (m Enter clears)" if session.typed_mission else "Mission"
            lines += [gap, (FAINT, title), ("", session.mission)]
        last = session.lines[-1] if session.lines else TranscriptLine(0, None)
        if session.typed_thought is not None:
            title = "Your thought (t Enter clears)"
            lines += [gap, (FAINT, title), ("ansiyellow bold", session.typed_thought)]
            if session.understood != session.typed_thought:
                lines += [(FAINT, "understood as"), ("ansicyan bold", str(session.understood))]
        elif last.reasoning and last.understood is None:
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
