"""A user's levels stay registered for the whole process, so a test must take its own out again."""

from tabenc import plugins
from tabenc.plugins import registry


def forget():
    """Leave only what is built in."""
    for item in list(registry.installed.values()):
        registry.remove(item)
    plugins._ran.clear()
    plugins._from_path.clear()
