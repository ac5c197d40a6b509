"""Compares the crate's pictures with Pillow's and torchvision's.

usage: python with_pillow.py write          draws fixtures/pictures, which `cargo test` compares
       python with_pillow.py check FOLDER   compares every picture below any folder
"""

import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from torchvision import transforms

HERE = Path(__file__).parent
ORIENTATION = 0x0112


def as_seen(path: Path) -> Image.Image:
    """The picture upright and on white."""
    image = ImageOps.exif_transpose(Image.open(path))
    # Pillow clips deep greys to 255, where a viewer scales them.
    if image.mode.startswith("I;16") or (image.mode == "I" and path.suffix == ".pgm"):
        values, key = np.asarray(image), image.info.get("transparency")
        image = Image.fromarray(np.where(values == key, 255, np.round(values / 257)).astype(np.uint8))
    elif image.mode == "F":
        image = Image.fromarray(np.round(np.asarray(image).clip(0, 1) * 255).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def write_sheet(path: Path, images: list[Image.Image], fit: Callable[[Image.Image], Image.Image]) -> None:
    """Writes a column of the pictures in colour, with their grey versions to the right."""
    width, height = fit(images[0]).size
    sheet = Image.new("RGB", (2 * width, len(images) * height))
    for row, image in enumerate(images):
        for column, mode in enumerate(["RGB", "L"]):
            sheet.paste(fit(image.convert(mode)), (column * width, row * height))
    sheet.save(path, optimize=True)


def write_expected(folder: Path, out: Path, size: tuple[int, int], crops: dict[int, tuple[int, int]]) -> None:
    """Writes the pictures' names, a sheet of them stretched to `size`, and one for each shorter side and its crop."""
    seen = {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            seen[path.relative_to(folder).as_posix()] = as_seen(path)
        except UnidentifiedImageError:
            print(f"Pillow does not read {path}")
    images = list(seen.values())
    write_sheet(out / "pillow.png", images, lambda image: image.resize(size, Image.Resampling.BILINEAR))
    for side, (width, height) in crops.items():
        fit = transforms.Compose([transforms.Resize(side), transforms.CenterCrop((height, width))])
        write_sheet(out / f"torchvision-{side}.png", images, fit)
    (out / "pillow.txt").write_text("".join(f"{name}\n" for name in seen))


def write_four_bit_tiff(path: Path) -> None:
    """Pillow reads these but does not write them. It is big-endian, white is zero, and its rows end in half a byte."""
    tags = {256: 5, 257: 4, 258: 4, 259: 1, 262: 0, 273: 110, 278: 4, 279: 12}
    directory = b"".join(struct.pack(">HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    path.write_bytes(struct.pack(">2sHIH", b"MM", 42, 8, len(tags)) + directory + bytes(4) + bytes(range(5, 250, 21)))


def write() -> None:
    folder = HERE / "fixtures/pictures"
    y, x = np.mgrid[:16, :24]
    colour = Image.fromarray(np.dstack([x * 11, y * 16, 200 - x * 4 - y * 6]).astype(np.uint8))
    translucent = colour.copy()
    translucent.putalpha(Image.fromarray((x * 11).astype(np.uint8)))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        colour.save(folder / f"turned{orientation}.jpg", exif=exif, optimize=True, subsampling=0)
    colour.save(folder / "progressive.jpg", progressive=True, subsampling=0)
    colour.save(folder / "progressive-restarts.jpg", progressive=True, subsampling=0, restart_marker_blocks=1)
    colour.convert("L").convert("RGB").save(folder / "restarts.jpg", optimize=True, restart_marker_blocks=1)
    colour.save(folder / "colour.ppm")
    # Pillow does not write a scan for each colour. libjpeg's own tool does.
    scans = ["jpegtran", "-optimize", "-scans", "/dev/stdin", "-outfile", "three-scans.jpg", "turned1.jpg"]
    subprocess.run(scans, input=b"0; 1; 2;", cwd=folder, check=True)
    colour.convert("L").save(folder / "grey.pgm")
    colour.convert("CMYK").save(folder / "cmyk.jpg", optimize=True)
    colour.convert("L").save(folder / "grey.jpg", optimize=True)
    colour.quantize(16).save(folder / "palette.png", transparency=3)
    colour.quantize(16).save(folder / "palette.gif", transparency=3)
    colour.quantize(16).save(folder / "palette.bmp")
    Image.fromarray((x * 2000 + y * 1000).astype(np.uint16)).save(folder / "deep.png")
    Image.fromarray((x / 23).astype(np.float32)).save(folder / "float.tiff", compression="tiff_adobe_deflate")
    translucent.save(folder / "translucent.png")
    translucent.convert("LA").save(folder / "translucent-grey.png")
    translucent.save(folder / "translucent.webp", lossless=True)
    colour.save(folder / "lossy.webp")
    colour.convert("CMYK").save(folder / "cmyk.tiff", compression="tiff_adobe_deflate")
    colour.quantize(16).save(folder / "palette.tiff", compression="tiff_lzw", exif=exif)
    colour.save(folder / "turned.webp", lossless=True, exif=b"Exif\0\0" + exif.tobytes())
    write_four_bit_tiff(folder / "four-bits.tiff")
    colour.convert("1").save(folder / "fax.tiff", compression="group4")
    write_expected(folder, folder.parent, (12, 10), {7: (12, 10), 13: (12, 10)})


def check(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as out:
        write_expected(folder, Path(out), (64, 48), {256: (224, 224)})
        command = ["cargo", "test", "--test", "files", "--", "--ignored", "--nocapture", "any_folder_matches_pillow"]
        paths = {"SHAPEWISE_PICTURES": str(folder.resolve()), "SHAPEWISE_EXPECTED": out}
        subprocess.run(command, check=True, cwd=HERE, env={**os.environ, **paths})


if __name__ == "__main__":
    write() if sys.argv[1] == "write" else check(Path(sys.argv[2]))
