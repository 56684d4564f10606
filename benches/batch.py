"""Times `image-scan` on a folder of photographs, beside a Python OpenCV loop and ImageMagick.

Needs `pip install opencv-python-headless` and ImageMagick's `mogrify`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

CHAIN = "gray | gaussian:5 | adaptive:31,5"
LOOP = """
import sys, pathlib, cv2
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    gray = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2GRAY)
    smooth = cv2.GaussianBlur(gray, (5, 5), 0)
    binary = cv2.adaptiveThreshold(smooth, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 31, 5)
    cv2.imwrite(f"{sys.argv[2]}/{path.stem}.png", binary)
"""
MAGICK = "-colorspace Gray -blur 2x1.1 -lat 31x31-2% -format png".split()


def make_photographs(folder: Path, count: int, width: int, height: int) -> None:
    """Mirrored tiles keep a photograph's detail at any size."""
    photo = cv2.imread(str(Path(__file__).parent.parent / "assets/coffee.png"))
    for number in range(count):
        top, left = 7 * number % 400, 13 * number % 600
        tiled = np.pad(photo, ((top, height), (left, width), (0, 0)), mode="symmetric")
        cv2.imwrite(str(folder / f"{number:04}.jpg"), tiled[:height, :width])


def run(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def measure(name: str, command: list[str], output: Path, runs: int) -> dict[str, str | float]:
    output.mkdir()
    seconds, memory = zip(*(run(command) for _ in range(runs)))
    size = sum(path.stat().st_size for path in output.iterdir())
    return {
        "name": name,
        "seconds": round(statistics.median(seconds), 2),
        "memory_mb": round(max(memory)),
        "output_mb": round(size / 1e6, 1),
    }


def share_that_differs(ours: Path, theirs: Path) -> float:
    """JPEG decoders round differently, so a few pixels fall on the other side of the threshold."""
    pairs = ((cv2.imread(str(ours / path.name)), cv2.imread(str(path))) for path in theirs.iterdir())
    return max(float(np.mean(a != b)) for a, b in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="target/release/image-scan")
    parser.add_argument("--photographs", type=Path, help="a folder to use, instead of making one")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--size", type=int, nargs=2, default=[2400, 1600])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-magick", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        photos, ours, loop, magick = (Path(scratch, name) for name in ["in", "a", "b", "c"])
        if options.photographs:
            photos = options.photographs
        else:
            photos.mkdir()
            make_photographs(photos, options.count, *options.size)
        files = sorted(map(str, photos.iterdir()))
        apply = [options.program, "apply", CHAIN]
        run([*apply, files[0], "-o", f"{scratch}/warm.png"])
        rows = [
            measure("image-scan", [*apply, str(photos), "-o", str(ours)], ours, options.runs),
            measure("Python", [sys.executable, "-c", LOOP, str(photos), str(loop)], loop, options.runs),
        ]
        if not options.no_magick:
            rows.append(measure("ImageMagick", ["mogrify", "-path", str(magick), *MAGICK, *files], magick, 1))
        facts = {"files": len(files), "opencv": cv2.__version__, "differs": share_that_differs(ours, loop)}
        print("\n".join(json.dumps(row) for row in [facts, *rows]))


if __name__ == "__main__":
    main()
