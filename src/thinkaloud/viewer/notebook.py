"""An episode's player, for a notebook's output cell."""

import html

from thinkaloud.core.episode import Episode
from thinkaloud.viewer.episode_view import EpisodeView
from thinkaloud.viewer.observations import guess_spaces
from thinkaloud.viewer.options import ViewOptions
from thinkaloud.viewer.page import PageSource, render_page, serialise_source


def episode_html(episode: Episode) -> str:
    """A sandboxed frame, so that the player and the notebook can't touch each other."""
    task, notices = ViewOptions().task_for_drawing(episode.task)
    view = EpisodeView(episode, episode.spaces or guess_spaces(episode), task)
    view.notices += notices
    page = render_page([serialise_source(PageSource("Episode", episodes=[view]))], embedded=True)
    return (
        '<iframe title="Episode" sandbox="allow-scripts" style="width:100%;height:700px;border:0" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )
