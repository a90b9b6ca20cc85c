"""An episode's player, for a notebook's output cell."""

import html

from thinkaloud.api.view_sources import task_for_drawing
from thinkaloud.core.episode import Episode
from thinkaloud.viewer.observations import guess_spaces
from thinkaloud.viewer.page import Source, render_page
from thinkaloud.viewer.report import Report
from thinkaloud.viewer.story import tell


def episode_html(episode: Episode) -> str:
    """A sandboxed frame, so that the player and the notebook can't touch each other."""
    task, notices = task_for_drawing(episode.task)
    story = tell(episode, episode.spaces or guess_spaces(episode), task)
    story.notices.extend(notices)
    page = render_page([Source(Report("Episode", ""), [story])], embedded=True)
    return (
        '<iframe title="Episode" sandbox="allow-scripts" style="width:100%;height:700px;border:0" '
        f'srcdoc="{html.escape(page.html)}"></iframe>'
    )
