"""What all our HTML pages share: one look, and one self-contained file that cannot use the network."""

from deepvque.pages.rendering import render_page

__all__ = ["render_page"]
