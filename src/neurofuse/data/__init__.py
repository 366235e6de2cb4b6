"""The bundled template, atlases and skull-stripping networks.

All images share one 1 mm RAS grid in MNI152NLin2009cSym space. scripts/build_data.py makes them, and
NOTICE.md gives each file's source and licence.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
BUNDLED_ATLASES = ("roi93", "aal90", "dkt")


def path(name: str) -> Path:
    """The bundled file of that name, such as "template_T1w.nii.gz"."""
    return FOLDER / name
