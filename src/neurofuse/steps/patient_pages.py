"""Write a page for each new person's visit."""

from pathlib import Path

from neurofuse import layout
from neurofuse.cohort.visits.loading import load_visits
from neurofuse.evaluation.predict.apply_models import load_cards
from neurofuse.report.patient.page import write_patient_pages


def main(
    output_dir: Path,
    own_models: list[str],
    saved_models: list[str],
    modalities: list[str],
    atlases: list[str],
    titles: dict[str, str],
) -> None:
    cards = load_cards(output_dir, own_models, saved_models)
    visits = load_visits(output_dir / layout.NEW_COHORT, modalities, atlases[0])
    write_patient_pages(output_dir, cards, visits, titles)
