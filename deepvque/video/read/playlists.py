"""Opening HLS or DASH on disk."""

import os
from pathlib import Path

from deepvque.errors import InputError
from deepvque.video.read.bytestream import HEAD_BYTES
from deepvque.video.read.own_folder import OwnFolder
from deepvque.video.read.segments import Playlist
from deepvque.video.read.signatures import is_playlist


def read_playlist(path: Path, folder: OwnFolder) -> Playlist | None:
    """None unless both the file's name and its content say that it is one."""
    if path.suffix.lower() not in (".m3u8", ".m3u", ".mpd") or not os.path.isfile(path):  # noqa: PTH113
        return None
    with path.open("rb") as file:
        if not is_playlist(file.read(HEAD_BYTES)):
            return None
    # Here, so that other inputs start sooner.
    from deepvque.video.read.dash import read_dash
    from deepvque.video.read.hls import is_hls, read_hls

    data, playlist = folder.read_playlist(path), Playlist(folder)
    try:
        if is_hls(data):
            read_hls(data, path.parent, playlist)
        elif path.suffix.lower() == ".mpd":
            read_dash(data, path.parent, playlist)
        else:
            return None
    except InputError:
        raise
    except KeyError as error:
        raise folder.error(f"is a faulty playlist: an attribute {error} is missing; package it again") from None
    except (ValueError, LookupError, ArithmeticError) as error:
        raise folder.error(f"is a faulty playlist: {str(error)[:200]}; package it again") from None
    return playlist
