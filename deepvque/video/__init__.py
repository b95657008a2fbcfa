"""Reading, normalising and pairing video. Every command uses this one reader."""

from deepvque.video.options import VideoOptions
from deepvque.video.paired import PairedVideos, read_pictures
from deepvque.video.picture import FramePair, Picture, Plane
from deepvque.video.read.sources import Source
from deepvque.video.report import Alignment, InputInfo, PairReport

__all__ = [
    "Alignment",
    "FramePair",
    "InputInfo",
    "PairReport",
    "PairedVideos",
    "Picture",
    "Plane",
    "Source",
    "VideoOptions",
    "read_pictures",
]
