"""The clips that the files here were made from. They are whole numbers, so no library's version can change them."""

import numpy as np

WIDTH, HEIGHT, FRAMES = 64, 48, 6


def write_clips(folder):
    """A source, a slightly damaged copy and a badly damaged one."""
    time, y, x = np.indices((FRAMES, HEIGHT * 3 // 2, WIDTH))
    source = 40 + np.abs((x + 2 * time) * 7 % 160 - 80) + np.abs(y * 5 % 120 - 60) + (x + 2 * time) * y % 11
    paths = []
    for name, step in {"source": 1, "slight": 6, "bad": 32}.items():
        frames = (source // step * step + step // 2).astype(np.uint8)
        header = f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F25:1 Ip A1:1 C420jpeg\n".encode()
        paths.append(folder / f"{name}.y4m")
        paths[-1].write_bytes(header + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames))
    return paths
