"""The manual as a site: `sphinx-build -W -c docs/site . build/site`, from the top of the repository.

The whole repository is the source folder, so that a link reads the same there and on the site. The pages are
plain Markdown, and what only Sphinx needs is added to them as they are read.
"""

import re

import streambin

project = "streambin"
release = streambin.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
smartquotes_action = "D"  # Quotes stay straight, since in a docstring they are Python's.

autodoc_default_options = {"members": True, "inherited-members": True, "exclude-members": "BY_NAME"}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_mock_imports = ["pyspark"]
autodoc_typehints = "none"
default_role = "py:obj"
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False  # which would repeat a text that several parameters share
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"streambin {release}"
html_copy_source = False
html_show_copyright = False
html_extra_path = ["index.html"]
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def with_navigation(index):
    """Add a part of the sidebar for each section of the index, with the pages that it links to."""
    for caption, section in re.findall(r"^## (.*)\n([^#]*)", index, re.MULTILINE):
        links = re.findall(r"\[(.*?)\]\((.*?)\)", section)
        pages = "\n".join(f"{title} <{path}>" for title, path in links)
        index += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{pages}\n```\n"
    return index


def with_docstrings(page):
    """Turn each comment such as `<!-- autoclass:: streambin.Rule -->` into that directive."""
    return re.sub(r"<!-- (auto\w+:: .*?) -->", r"```{eval-rst}\n.. \1\n```", page, flags=re.DOTALL)


def complete(app, page, source):
    source[0] = re.sub(r"(```python\n[^`]*)\n\n```", r"\1\n```", source[0])  # a doctest's closing blank line
    if page == root_doc:
        source[0] = with_navigation(source[0])
    elif page == "docs/reference/api":
        source[0] = with_docstrings(source[0])


def is_foreign(app, kind, name, member, skip, options):
    """Leave out the members that come from river, scikit-learn or Python, which have their own manuals."""
    is_ours = (getattr(member, "__module__", None) or "").startswith("streambin")
    is_tuple_field = (member.__doc__ or "").startswith("Alias for field")
    if is_tuple_field or (callable(member) and not is_ours):
        return True
    return None


def drop_summary(app, kind, name, member, options, lines):
    """Leave out a module's docstring, since the page introduces it."""
    if kind == "module":
        lines.clear()


def setup(app):
    app.connect("autodoc-process-docstring", drop_summary)
    app.connect("autodoc-skip-member", is_foreign)
    app.connect("source-read", complete)
