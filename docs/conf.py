"""Build the manual as a site that needs no network, from the Markdown pages and the docstrings."""

import re

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx import addnodes
from sphinx.util import logging

import socp_margin as sm
from socp_margin import conic

project = "socp-margin"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["_templates"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # They would curl the quotes of strings, and join the dashes of flags.

html_theme = "furo"
html_title = project
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
html_math_renderer = "mathml"

# The docstrings give each type in words, which read better than the annotations.
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
add_module_names = False
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False
# Some file systems cannot tell frontier from Frontier.
autosummary_filename_map = {"socp_margin.Frontier": "socp_margin.Frontier-class"}

# The ways in which the pages and docstrings spell a public name, each with its full name.
PUBLIC = {
    name: f"{module.__name__}.{name}"
    for module in (conic, sm)
    for name in module.__all__
    if name[0].isupper()
} | {f"sm.{name}": f"socp_margin.{name}" for name in sm.__all__}


def write_mathml(translator, node):
    """Browsers typeset MathML themselves, where MathJax would be fetched from the network."""
    is_block = isinstance(node, nodes.math_block)
    try:
        translator.body.append(tex2mathml(node.astext(), as_block=is_block))
    except MathError as error:
        logging.getLogger(__name__).warning(str(error), location=node)
    raise nodes.SkipNode


def show_scripts(app, page, source):
    """Follow a link to an example, where it has a line to itself, with the script."""
    link = r"^\[.*\]\((\.\./examples/\w+\.py)\)$"
    source[0] = re.sub(link, r"\g<0>\n\n```{literalinclude} \1\n```", source[0], flags=re.M)


def link_public_names(app, doctree):
    """Link each public name that is written as code to its page of the reference."""
    unlinkable = nodes.reference | nodes.title | addnodes.pending_xref
    for code in list(doctree.findall(nodes.literal)):
        if code.astext() in PUBLIC and not isinstance(code.parent, unlinkable):
            target = PUBLIC[code.astext()]
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=target)
            code.replace_self(link)
            link.append(code)


def skip_what_is_not_ours(app, what, name, member, skip, options):
    """Leave out what scikit-learn adds to every estimator, which its own manual describes."""
    return True if re.fullmatch(r"set_\w+_request|get_metadata_routing", name) else None


def hide_private_constructors(app, what, name, thing, options, signature, returns):
    """A class that describes no parameters is one that users receive, and do not construct."""
    if signature and isinstance(thing, type) and "Parameters\n" not in thing.__doc__:
        return "", None
    return None


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("source-read", show_scripts)
    app.connect("doctree-read", link_public_names)
    app.connect("autodoc-skip-member", skip_what_is_not_ours)
    app.connect("autodoc-process-signature", hide_private_constructors)
