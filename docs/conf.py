"""Sphinx settings for the manual."""

project = "bvs_pymc"
copyright = "2027, the bvs_pymc developers"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build"]
templates_path = ["templates"]
html_theme = "pydata_sphinx_theme"
html_static_path = ["static"]
html_css_files = ["wide.css"]
html_theme_options = {"navbar_center": [], "secondary_sidebar_items": ["page-toc"]}
html_sidebars = {"**": ["contents"]}
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
