"""What colour tags mean. The numbers are the code points of ITU-T H.273."""

from typing import NamedTuple

RANGES = {1: "limited", 2: "full"}
MATRICES = {1: "bt709", 4: "fcc", 5: "bt601", 6: "bt601", 7: "smpte240m", 8: "ycgco", 9: "bt2020"}
MATRICES |= {10: "bt2020-cl", 14: "ictcp", 15: "ipt"}
TRANSFERS = {16: "pq", 18: "hlg"}
PRIMARIES = {1: "bt709", 5: "bt709", 6: "bt709", 7: "bt709", 9: "bt2020", 11: "dci-p3", 12: "p3"}
UNSPECIFIED = 2

PRIMARIES_NAMES = tuple(dict.fromkeys(PRIMARIES.values()))


class Colour(NamedTuple):
    """How a picture's Y'CbCr becomes light."""

    matrix: str
    primaries: str = "bt709"
    transfer: str = "sdr"
