"""Redraw the figures of the README and the manual. Run it from the root of the checkout."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

for page in (Path("README.md"), *sorted(Path("docs").glob("*.md"))):
    text, namespace = page.read_text(encoding="utf-8"), {}
    images = re.findall(r"!\[.*\]\((.*)\)", text)
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL) if images else ():
        exec(code, namespace)
    for image, number in zip(images, plt.get_fignums(), strict=False):
        plt.figure(number).savefig(page.parent / image, dpi=90)
    plt.close("all")
