"""The site that `make docs` builds."""

project = "thinkaloud"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False
myst_heading_anchors = 4
suppress_warnings = ["misc.highlighting_failure"]  # there is no lexer for CSV or subtitles
smartquotes = False  # it would turn --option into a dash
default_role = "literal"  # docstrings mark code as Markdown does
autodoc_typehints = "none"  # options' types also carry their command-line form
autodoc_member_order = "bysource"
napoleon_use_ivar = True
