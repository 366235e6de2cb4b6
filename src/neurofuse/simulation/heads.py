"""A simulated cohort of whole heads: folder/bids, folder/{csf,memory}.tsv and folder/truth.

The new patient has the same, in folder/new.
"""

from collections.abc import Iterable
from pathlib import Path

from neurofuse.files import write_json, write_text
from neurofuse.simulation.people import (
    CSF,
    MEMORY,
    NEW_PATIENT,
    PLANTED,
    Person,
    make_new_patient,
    make_people,
)

VERSION = 3  # raise it when the people or their scans change: an earlier demo is then made again
DESCRIPTION = {
    "Name": "Simulated heads of the neurofuse demo",
    "BIDSVersion": "1.10.0",
    "DatasetType": "raw",
    "GeneratedBy": [{"Name": "neurofuse", "Description": "Simulated: no real person was scanned."}],
    "Simulated": True,
}
# tracer -> its name, and the start and length of its one frame in seconds after injection
PROTOCOLS = {"fdg": ("FDG", 1800, 1800), "amyloid": ("AV45", 3000, 600)}
NEW_FOLDER = "new"


def write_cohort(folder: Path, n_subjects: int = 24, seed: int = 0, voxel_mm: float = 2.0) -> None:
    write_layout(folder, n_subjects, seed)
    for person in make_people(n_subjects, seed):
        write_subject(folder, person.participant_id, n_subjects, seed, voxel_mm)


def write_layout(folder: Path, n_subjects: int = 24, seed: int = 0) -> None:
    """Everything but the images. Those not there yet are empty files, so that a run can be planned."""
    _lay_out(folder, make_people(n_subjects, seed), ["diagnosis", "age", "sex"])


def write_new_layout(folder: Path, seed: int) -> None:
    _lay_out(folder / NEW_FOLDER, [make_new_patient(seed)], ["age", "sex"])


def _lay_out(folder: Path, people: list[Person], known: list[str]) -> None:
    write_json(folder / "bids/dataset_description.json", DESCRIPTION)
    _write_table(folder / "bids/participants.tsv", people, known)
    _write_table(folder / "csf.tsv", people, CSF)
    _write_table(folder / "memory.tsv", people, MEMORY)
    _write_table(folder / "truth/people.tsv", people, ["diagnosis", "severity", "amyloid_positive"])
    write_json(folder / "truth/planted.json", list(PLANTED))
    for person in people:
        for modality, path in image_paths(folder, person).items():
            sidecar = _pet_sidecar(*PROTOCOLS[modality]) if modality in PROTOCOLS else {"Modality": "MR"}
            write_json(path.with_name(path.name.replace(".nii.gz", ".json")), sidecar)
            if not path.exists():
                path.touch()


def write_subject(
    folder: Path, participant_id: str, n_subjects: int = 24, seed: int = 0, voxel_mm: float = 2.0
) -> None:
    """One person's images and, last of all, truth/<participant_id>.json."""
    from neurofuse.simulation.subject import write_scans

    if participant_id == NEW_PATIENT:
        folder, person = folder / NEW_FOLDER, make_new_patient(seed)
    else:
        person = next(each for each in make_people(n_subjects, seed) if each.participant_id == participant_id)
    write_scans(person, image_paths(folder, person), folder / "truth", voxel_mm)


def image_paths(folder: Path, person: Person) -> dict[str, Path]:
    name = person.participant_id
    pets = {tracer: f"pet/{name}_trc-{PROTOCOLS[tracer][0]}_pet.nii.gz" for tracer in person.tracers}
    paths = {"t1": f"anat/{name}_T1w.nii.gz", **pets}
    return {modality: folder / "bids" / name / path for modality, path in paths.items()}


def _write_table(path: Path, people: list[Person], columns: Iterable[str]) -> None:
    header = ["participant_id", *columns]
    rows = [[str((vars(person) | person.measures)[column]) for column in header] for person in people]
    write_text(path, "".join("\t".join(row) + "\n" for row in [header, *rows]))


def _pet_sidecar(tracer: str, start: int, duration: int) -> dict[str, object]:
    return {
        "TracerName": tracer,
        "TracerRadionuclide": "F18",
        "Units": "Bq/mL",
        "TimeZero": "10:00:00",
        "InjectionStart": 0,
        "ScanStart": start,
        "FrameTimesStart": [start],
        "FrameDuration": [duration],
        "ImageDecayCorrected": True,
        "ImageDecayCorrectionTime": 0,
        "AttenuationCorrection": "simulated without attenuation",
    }
