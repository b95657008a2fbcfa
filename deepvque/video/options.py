"""The options of the reader."""

from typing import TypedDict


class VideoOptions(TypedDict, total=False):
    shortest: bool
