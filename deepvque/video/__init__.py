"""Reading, converting and pairing video. Every command uses this one reader.

A frame goes through these in order, and each imports only those before it:

1. `read` decodes a source into `Frame`s: coded samples and their tags.
2. `convert` makes upright `Picture`s of them, in the reference's colours.
3. `align` finds which pictures belong together, and where they lie.
4. `paired` delivers the `FramePair`s, and reports what was done.
"""

from typing import TYPE_CHECKING

from deepvque import _importing_on_use

if TYPE_CHECKING:
    from deepvque.video.options import VideoOptions as VideoOptions
    from deepvque.video.paired import PairedVideos as PairedVideos
    from deepvque.video.paired import read_pictures as read_pictures
    from deepvque.video.picture import FramePair as FramePair
    from deepvque.video.picture import Picture as Picture
    from deepvque.video.picture import Plane as Plane
    from deepvque.video.read.sources import Source as Source
    from deepvque.video.report import Alignment as Alignment
    from deepvque.video.report import InputInfo as InputInfo
    from deepvque.video.report import PairReport as PairReport

# Imported on first use, so that the command line can read the options without loading NumPy and FFmpeg.
_MODULE_OF = {
    "Alignment": "report",
    "FramePair": "picture",
    "InputInfo": "report",
    "PairReport": "report",
    "PairedVideos": "paired",
    "Picture": "picture",
    "Plane": "picture",
    "Source": "read.sources",
    "VideoOptions": "options",
    "read_pictures": "paired",
}
__getattr__ = _importing_on_use(__name__, _MODULE_OF)
