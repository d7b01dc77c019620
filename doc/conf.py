"""Sphinx configuration. The build needs no network."""

import skregion

project = "skregion"
copyright = "the skregion developers"
release = skregion.__version__

extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "py:obj"

autodoc_typehints = "none"
# scikit-learn generates these methods, and their docstrings refer to its own manual.
autodoc_default_options = {
    "exclude-members": ", ".join(
        f"set_{method}_request" for method in ("fit", "predict", "predict_proba", "score", "transform")
    )
}
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "abort_on_example_error": True,
}

html_theme = "furo"
html_title = "skregion"
html_static_path = ["_static"]
html_css_files = ["tables.css"]
