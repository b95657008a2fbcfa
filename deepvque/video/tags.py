"""What colour tags mean. The numbers are the code points of ITU-T H.273."""

from typing import NamedTuple

RANGES = {1: "limited", 2: "full"}
MATRICES = {1: "bt709", 4: "fcc", 5: "bt601", 6: "bt601", 7: "smpte240m", 8: "ycgco", 9: "bt2020"}
MATRICES |= {10: "bt2020-cl", 11: "smpte2085", 12: "derived", 13: "derived-cl", 14: "ictcp", 15: "ipt"}
TRANSFERS = {16: "pq", 18: "hlg"}
# Players show the curves of BT.601, BT.709, SDR BT.2020 and sRGB alike, and so the primaries of SD and HD.
SDR_CURVES = dict.fromkeys((1, 6, 7, 11, 12, 13, 14, 15), "sdr")
SDR_CURVES |= {4: "gamma 2.2", 5: "gamma 2.8", 8: "linear", 9: "log 100", 10: "log 316", 17: "dci"}
PRIMARIES = dict.fromkeys((1, 5, 6, 7, 22), "bt709")
PRIMARIES |= {9: "bt2020", 12: "p3", 11: "dci-p3", 4: "bt470m", 8: "film", 10: "xyz"}
UNSPECIFIED = 2

PRIMARIES_NAMES = tuple(dict.fromkeys(PRIMARIES.values()))
DOLBY_VISION_5 = "dolby-vision-5"
HDR_TRANSFERS = (*TRANSFERS.values(), DOLBY_VISION_5)
ABOVE_WHITE = "sdr above white"  # the transfer of HDR that has been put on the levels of SDR
WHITE_NITS = 203  # where ITU-R BT.2408 puts SDR's white in HDR

# Each matrix's share of red and of blue in luma.
LUMA_WEIGHTS = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
    "smpte240m": (0.212, 0.087),
    "fcc": (0.30, 0.11),
}


class Colour(NamedTuple):
    """How a picture's Y'CbCr becomes light. An ICC profile takes the place of the primaries and the transfer."""

    matrix: str
    primaries: str = "bt709"
    transfer: str = "sdr"
    profile: bytes | None = None

    def shares_space_with(self, other: "Colour") -> bool:
        """Whether they differ at most in their matrix."""
        return self._replace(matrix=other.matrix) == other

    def describe(self) -> str:
        if self.profile:
            return "ICC profile"
        if self.transfer == "sdr":
            return f"{self.primaries} primaries"
        return f"{self.primaries} primaries and {self.transfer} transfer"


def is_for_inks(profile: bytes) -> bool:
    """Whether an ICC profile is one for CMYK."""
    return profile[16:20] == b"CMYK"
