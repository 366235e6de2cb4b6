"""The results of a cohort's imaging, made up without any image."""

import pandas as pd
from PIL import Image

from neurofuse import layout
from neurofuse.cohort.build import build_cohort
from neurofuse.cohort.store import freeze
from neurofuse.features.quality import quality_table
from neurofuse.features.records import Outcome
from neurofuse.files import write_json, write_tsv
from neurofuse.settings.load import load_settings

MARKUP = "<img src=x onerror=alert(1)>"
SCROLLS_SIDEWAYS = (
    "[...document.querySelectorAll('html, .scroll, th')].filter(e => e.scrollWidth > e.clientWidth).length"
)
OUTCOMES = {
    ("Ann1", "t1"): ("ok", "", {"template_fit": 0.95}),
    ("Ann1", "fdg"): ("ok", "", {"pet_fit": 0.9, "frames": 4}),
    ("Bob2", "t1"): ("ok", "", {"template_fit": 0.80}),
    ("Cat3", "t1"): ("warn", "The brain fits the template poorly", {"template_fit": 0.7}, "template_fit"),
    ("Dan4", "t1"): ("failed", f"/secret/place/Dan4.nii is unreadable: {MARKUP}", {}, "unreadable"),
    ("Eve5", "t1"): ("ok", "", {}),
    ("Fay6", "t1"): ("ok", "", {"template_fit": 0.99}),
    ("Gus7", "t1"): ("warn", "Duplicate: the same image as sub-Ann1 t1", {"template_fit": 0.95}, "duplicate"),
}


def scanned(folder, outcomes, **config):
    """`outcomes` maps (name, modality) to (status, reason, figures, *codes). Figures bring an overlay."""
    files = pd.Series({key: f"{key[0]} <b>{key[1]}.nii" for key in outcomes})
    for name in files:
        (folder / name).touch()
    table = files.unstack()
    table["participant_id"], _, table["session_id"] = zip(
        *(name.partition("_") for name in table.index), strict=True
    )
    write_tsv(folder / "my scans.tsv", table)
    settings = load_settings({"scans": folder / "my scans.tsv", "output_dir": folder / "results", **config})
    cohort, output_dir, rows = build_cohort(settings), settings.output_dir, []
    freeze(cohort, output_dir)
    for scan in cohort.scans:
        status, reason, figures, *codes = outcomes[scan.name.removeprefix("sub-"), scan.modality]
        rows.append(Outcome(scan, scan.status or status, [reason] if reason else [], codes, figures))
        overlays = [f"work/{scan.name}/{scan.modality}_overlay.jpg"] if figures else []
        for name in overlays:
            (output_dir / name).parent.mkdir(exist_ok=True)
            Image.new("L", (1100, 800)).save(output_dir / name)
        if not scan.status:
            write_json(
                output_dir / layout.scan_record(scan.name, scan.modality, "overlay"), {"files": overlays}
            )
    write_tsv(output_dir / layout.SCAN_QC, quality_table(rows))
    return settings
