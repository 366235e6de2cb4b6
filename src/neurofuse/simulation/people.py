"""Who is in the simulated cohort, and what the disease does to them. Light: planning imports it."""

from dataclasses import dataclass
from random import Random
from statistics import NormalDist

# roi93 region, on both sides -> the shares of its grey matter, and of the rest's FDG, lost at severity 1
DISEASE = {
    "hippocampal_formation": (0.30, 0.25),
    "amygdala": (0.28, 0.22),
    "entorhinal_cortex": (0.32, 0.25),
    "perirhinal_cortex": (0.28, 0.22),
    "uncus": (0.28, 0.22),
    "parahippocampal_gyrus": (0.24, 0.22),
    "precuneus": (0.22, 0.28),
    "angular_gyrus": (0.22, 0.28),
    "middle_temporal_gyrus": (0.22, 0.25),
}
PLANTED = {f"{region}_{side}": losses for region, losses in DISEASE.items() for side in "LR"}
# The disease is early, so the groups overlap. Age adds to both.
SEVERITY = {"CN": NormalDist(0.22, 0.16), "AD": NormalDist(0.66, 0.2)}
SEVERITY_PER_YEAR = 0.008
AGES = {"CN": (62, 86), "AD": (66, 90)}  # patients are older, which the baseline shows
# column -> (mean, standard deviation) in pg/ml, without amyloid and with it
CSF = {
    "abeta": ((1250, 300), (750, 220)),
    "tau": ((240, 80), (340, 110)),
    "ptau": ((22, 8), (33, 12)),
}
MEMORY = ("word_recall",)
# Each round of the cohort has this many pairs, and then as many more controls: norms need over 20.
PAIRS = 12
# By place in the round, so that no missing scan tells the diagnosis.
WITHOUT = {"fdg": (2, 8), "amyloid": (1, 4, 5, 8, 11)}
MISLABELLED = "sub-033"  # their only PET is filed as FDG, but is of amyloid
NEW_PATIENT = "sub-new"


@dataclass(frozen=True)
class Person:
    participant_id: str
    diagnosis: str
    sex: str
    age: int
    severity: float
    amyloid_positive: bool
    tracers: tuple[str, ...]  # the PET scans that they had
    measures: dict[str, float]  # the columns of CSF and MEMORY
    seed: int


def make_people(n_subjects: int, seed: int) -> list[Person]:
    """A larger cohort starts with the people of a smaller one."""
    people = []
    for number in range(n_subjects):
        rounds, place = divmod(number, 3 * PAIRS)
        pair, ill = divmod(place, 2) if place < 2 * PAIRS else (place - PAIRS, 0)
        rank = pair + rounds * PAIRS * (1 if ill else 2)
        people.append(_make_person(f"sub-{number + 1:03}", "AD" if ill else "CN", rank, seed))
    return people


def make_new_patient(seed: int) -> Person:
    """Someone with every scan and a later stage of the disease than the study's patients."""
    return _make_person(NEW_PATIENT, "AD", 0, seed, severity=1.2)


def _make_person(participant_id: str, diagnosis: str, rank: int, seed: int, severity: float = 0) -> Person:
    """`rank` is their place in their group. It decides their severity, unless one is given."""
    random, pair = Random(f"{seed}/{participant_id}"), rank % PAIRS
    youngest, oldest = AGES[diagnosis]
    age = round(youngest + (oldest - youngest) * _evenly(rank, 2**0.5))
    ageing = SEVERITY_PER_YEAR * (age - sum(AGES["CN"]) / 2)
    severity = severity or SEVERITY[diagnosis].inv_cdf(_evenly(rank, (1 + 5**0.5) / 2)) + ageing
    # As in life, a quarter of the controls carry amyloid, and a few patients do not.
    positive = rank % 6 != 4 if diagnosis == "AD" else rank % 4 == 3
    measures = {name: random.gauss(*groups[positive]) for name, groups in CSF.items()}
    measures["word_recall"] = random.gauss(48 - 25 * severity, 7)
    tracers = tuple(tracer for tracer, places in WITHOUT.items() if pair not in places)
    return Person(
        participant_id=participant_id,
        diagnosis=diagnosis,
        sex="FMMF"[(pair + pair // 4) % 4],
        age=age,
        severity=severity,
        amyloid_positive=positive,
        tracers=("fdg",) if participant_id == MISLABELLED else tracers,
        measures={name: round(max(value, 1), 1) for name, value in measures.items()},
        seed=random.getrandbits(32),
    )


def _evenly(rank: int, irrational: float) -> float:
    """Shares that start at a half and fill the range evenly, so that even a small group is a typical one."""
    return (0.5 + rank * irrational) % 1
