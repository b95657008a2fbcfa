"""ICC profiles, built from published numbers."""

import struct

import numpy as np

D50 = (0.9642, 1.0, 0.8249)
# The XYZ of red, green and blue under D50, as the profiles in wide use give them.
SRGB = ((0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410))
P3 = ((0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407))
ADOBE = ((0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457))
PROPHOTO = ((0.79767, 0.28804, 0.0), (0.13519, 0.71188, 0.0), (0.03134, 0.00009, 0.82491))


def fixed(*numbers):
    return np.rint(np.array(numbers) * 65536).astype(">i4").tobytes()


def words(fractions):
    return np.rint(np.clip(fractions, 0, 1) * 65535).astype(">u2").tobytes()


def parametric(kind, *parameters):
    return b"para" + struct.pack(">IHH", 0, kind, 0) + fixed(*parameters)


def gamma(exponent):
    return b"curv" + struct.pack(">IIHH", 0, 1, round(exponent * 256), 0)


def sampled(points):
    return b"curv" + struct.pack(">II", 0, len(points)) + words(points)


def srgb_light(code):
    return np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)


SRGB_CURVE = parametric(3, 2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
BT709_CURVE = parametric(3, 1 / 0.45, 1 / 1.099, 0.099 / 1.099, 1 / 4.5, 0.081)


def profile(tags, space=b"RGB ", connection=b"XYZ "):
    tags = tags | {b"wtpt": b"XYZ " + bytes(4) + fixed(*D50)}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table += struct.pack(">4sII", name, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(">I4xI4s4s4s12x4s28x", start + len(body), 0x02400000, b"scnr", space, connection, b"acsp")
    return (header + fixed(*D50)).ljust(128, b"\0") + table + body


def matrix_profile(colourants, *curves):
    """With one curve for all channels, or with three."""
    tags = {}
    for channel, xyz, curve in zip((b"r", b"g", b"b"), colourants, curves * 3, strict=False):
        tags |= {channel + b"XYZ": b"XYZ " + bytes(4) + fixed(*xyz), channel + b"TRC": curve}
    return profile(tags)


def grey_profile(curve):
    return profile({b"kTRC": curve}, b"GRAY")


def lattice(side, channels=3):
    return np.indices((side,) * channels).reshape(channels, -1).T / (side - 1)


def lab(xyz):
    """As version 4 encodes it, in 0..1."""
    ratios = xyz / D50
    x, y, z = np.where(ratios > (6 / 29) ** 3, np.cbrt(ratios), ratios * 841 / 108 + 4 / 29).T
    return np.column_stack([1.16 * y - 0.16, (500 * (x - y) + 128) / 255, (200 * (y - z) + 128) / 255])


def table_profile(kind):
    """Display P3, as a table of that kind."""
    if kind == "mAB":
        curves, matrix = gamma(1) * 3, fixed(*np.transpose(P3).ravel() / 2, 0, 0, 0)
        grid = bytes([2, 2, 2]).ljust(16, b"\0") + bytes([2, 0, 0, 0]) + words(lattice(2))
        parts = curves, matrix, SRGB_CURVE * 3, grid, curves
        starts = 32 + np.cumsum([0, *map(len, parts[:-1])])
        return profile({b"A2B0": b"mAB " + struct.pack(">I2B2x5I", 0, 3, 3, *starts) + b"".join(parts)})
    return profile({b"A2B0": _table(kind, 3, 33, lab(srgb_light(lattice(33)) @ P3))}, connection=b"Lab ")


def ink_profile():
    """A press whose black ink is not a plain darkening, so that the four inks cannot be folded into three."""
    inks = lattice(9, 4)
    light = (1 - 0.9 * inks[:, :3]) ** 2 * (1 - inks[:, 3:] ** 2)
    return profile({b"A2B0": _table("mft2", 4, 9, lab(light @ SRGB))}, b"CMYK", b"Lab ")


def press_profile():
    """One that prints black with its black ink alone, though all four inks would be darker."""
    inks = lattice(9, 4)
    light = (1 - 0.7 * inks[:, :3]) * (1 - 0.95 * inks[:, 3:])
    towards_inks = np.column_stack([np.zeros((8, 3)), 1 - lattice(2)[:, 0]])
    tags = {b"A2B0": _table("mft1", 4, 9, lab(light @ SRGB)), b"B2A0": _table("mft1", 3, 2, towards_inks)}
    return profile(tags, b"CMYK", b"Lab ")


def _table(kind, channels, side, values):
    outputs = values.shape[1]
    head = kind.encode() + struct.pack(">I3Bx", 0, channels, outputs, side) + fixed(*np.eye(3).ravel())
    if kind == "mft1":
        ramp = bytes(range(256))
        return head + ramp * channels + np.rint(values.clip(0, 1) * 255).astype(np.uint8).tobytes() + ramp * outputs
    ramp = words([0, 1])
    return head + struct.pack(">2H", 2, 2) + ramp * channels + words(values * 65280 / 65535) + ramp * outputs
