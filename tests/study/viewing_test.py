"""A made-up viewing test whose viewers remember only how each video ends."""

import csv

import numpy as np

FPS = 2
FRAMES = 12


def write_table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_viewing_test(folder, scenes=tuple("abcdefghij"), per_scene=8, seed=0):
    """Writes frames.csv, videos.csv and ratings.csv. `damage` is 100 - `good`; the first participant guesses."""
    random = np.random.default_rng(seed)
    frames, videos, ratings = [], [], []
    for scene in scenes:
        for number in range(per_scene):
            name = f"{scene} {number}"
            trace = np.repeat(random.uniform(20, 90, 3), FRAMES // 3) + random.normal(0, 1, FRAMES)
            mos = round(trace[-FRAMES // 3 :].mean() / 20 + random.normal(0, 0.1), 4)
            frames += ([name, frame, score, 100 - score] for frame, score in enumerate(trace.round(4)))
            videos.append([name, scene, f"{scene} shot {number % 2}", FPS, mos, 0.2])
            opinions = [random.uniform(1, 5), *random.normal(mos, 0.3, 6)]
            ratings += ([name, f"{scenes[0]} viewer {at}", round(rating)] for at, rating in enumerate(opinions))
    return (
        write_table(folder / "frames.csv", ["video", "frame", "good", "damage"], frames),
        write_table(folder / "videos.csv", ["video", "scene", "shot", "fps", "mos", "ci"], videos),
        write_table(folder / "ratings.csv", ["video", "participant", "rating"], ratings),
    )
