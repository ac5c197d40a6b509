"""Cuts the sneakers and ankle boots that the examples use out of Fashion-MNIST.

usage: python make.py FOLDER, where FOLDER holds the four gzipped files of the full set
"""

import gzip
import struct
import sys
from pathlib import Path

LABELS = {7: 0, 9: 1}  # sneaker, ankle boot
PIXELS = 28 * 28

source, here = Path(sys.argv[1]), Path(__file__).parent
for prefix, part, count in [("train", "train", 1000), ("t10k", "test", 600)]:
    pictures = gzip.decompress((source / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((source / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:]
    kept = [index for index, label in enumerate(labels) if label in LABELS][:count]
    header = struct.pack(">4I", 0x803, count, 28, 28)
    pixels = b"".join(pictures[index * PIXELS : (index + 1) * PIXELS] for index in kept)
    (here / f"{part}-images.idx.gz").write_bytes(gzip.compress(header + pixels, mtime=0))
    classes = bytes(LABELS[labels[index]] for index in kept)
    (here / f"{part}-labels.idx").write_bytes(struct.pack(">2I", 0x801, count) + classes)
