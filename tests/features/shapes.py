"""Drawn images: discs, squares and crosses of random colours, sizes and places."""

import io

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("cross", "disc", "square")


def drawn(shape, generator, side=96):
    ground = generator.integers(150, 256, (3, 3, 3), np.uint8)
    image = Image.fromarray(ground).resize((side, side), Image.Resampling.BICUBIC)
    x, y = generator.uniform(0.35, 0.65, 2) * side
    radius, colour = generator.uniform(0.2, 0.33) * side, tuple(generator.integers(0, 120, 3))
    box, pen = (x - radius, y - radius, x + radius, y + radius), ImageDraw.Draw(image)
    if shape == "cross":
        pen.line((x - radius, y, x + radius, y), colour, side // 12)
        pen.line((x, y - radius, x, y + radius), colour, side // 12)
    else:
        (pen.ellipse if shape == "disc" else pen.rectangle)(box, colour)
    return image


def encoded(image, format="PNG", **options):
    image.save(out := io.BytesIO(), format, **options)
    return out.getvalue()


def write_folder(folder, each=14, seed=0):
    """One square is filed among the discs, as disc/stray.PNG."""
    generator = np.random.default_rng(seed)
    for shape in CLASSES:
        (folder / shape).mkdir(parents=True)
        for number in range(each):
            drawn(shape, generator).save(folder / shape / f"{number}.png")
    drawn("square", generator).save(folder / "disc" / "stray.PNG")
    return folder
