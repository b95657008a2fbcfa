"""Seeded, textured, moving test clips. Frames are uint8 RGB arrays of shape (T, H, W, 3)."""

import subprocess
from fractions import Fraction

import av
import imageio_ffmpeg
import numpy as np


def texture(height, width, seed=0, *, slope=1.3, mean=128, saturation=12):
    """A colour picture with a natural (1/f) spectrum, as floats in 0..255. It tiles without a seam."""
    rng = np.random.default_rng(seed)
    radius = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    spectrum = np.fft.rfft2(rng.normal(size=(4, height, width))) / (radius + 0.01) ** slope
    fields = np.fft.irfft2(spectrum, (height, width))
    fields = (fields - fields.mean((1, 2), keepdims=True)) / fields.std((1, 2), keepdims=True)
    return np.clip(mean + 34 * fields[0] + saturation * fields[1:], 16, 240).transpose(1, 2, 0)


def moving_frames(count=24, width=176, height=144, seed=0, speed=2, **look):
    """A panning background behind a patch that moves the other way. `speed=0` is a static clip.

    `look` is passed on to `texture`.
    """
    background = texture(height + 37, 2 * width + 11, seed, **look).astype(np.uint8)
    patch = texture(height // 3, width // 4, seed + 1000, **look).astype(np.uint8)
    frames = np.empty((count, height, width, 3), np.uint8)
    for index, frame in enumerate(frames):
        step = round(index * speed)
        frame[:] = np.roll(background, (-(step // 2), -step), (0, 1))[:height, :width]
        top, left = height // 3, -step % (width - patch.shape[1])
        frame[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
    return frames


def add_noise(frames, sigma, seed=0):
    noise = np.random.default_rng(seed).standard_normal(frames.shape, np.float32) * sigma
    return np.clip(np.rint(frames + noise), 0, 255).astype(np.uint8)


def write_clip(path, frames, *, fps=25, codec="libx264", crf=0, pix_fmt="yuv420p", times=None, options=None):
    """Encode `frames` as limited-range BT.601; lossless after that conversion unless `crf` is given.

    `times` gives each frame's timestamp in seconds, for variable rates and dropped frames. Returns `path`.
    """
    rate = Fraction(fps).limit_denominator(1001)
    time_base = 1 / rate if times is None else Fraction(1, 90000)
    settings = {"crf": str(crf), "preset": "veryfast"} if codec == "libx264" else {}
    with open(path, "w+b") as file, av.open(file, "w") as container:  # noqa: PTH123
        stream = container.add_stream(codec, rate=rate, options=settings | (options or {}))
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pix_fmt
        encoder.time_base = time_base
        encoder.thread_count = 1
        for index, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
            if not encoder.format.is_rgb:
                frame = frame.reformat(format=pix_fmt, dst_colorspace="ITU601", dst_color_range="MPEG", threads=1)
            frame.time_base = time_base
            frame.pts = index if times is None else round(times[index] / time_base)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_picture(path, rgb):
    """Write one RGB frame as a PNG. Returns `path`."""
    encoder = av.CodecContext.create("png", "w")
    encoder.height, encoder.width = rgb.shape[:2]
    encoder.pix_fmt = "rgb24"
    path.write_bytes(bytes(encoder.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24"))[0]))
    return path


def ffmpeg(*arguments):
    """Run the ffmpeg program, as users make their files. Returns the last argument, which is the output."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    subprocess.run(command, check=True)
    return arguments[-1]
