"""Accuracy and speed of the imaging stages: the default engine, the `ants` engine and a quick recipe.

Each figure is printed beside its target. A blank is a figure that the pipeline does not give, and
"missing" is one that it should have given. docs/validation.md gives the method.

A second call with the same --work folder repeats only the scoring, the timing, and the stages whose
version has changed.
"""

import argparse
import os
from pathlib import Path

import anatomy
import disease
import heads
import odd_scans
import pet
import pet_alone
import pet_checks
import pet_quantities
import speed
import thickness
from figures import markdown
from product import Product
from recipe import Recipe
from sources import Sources

SECTIONS = {
    "anatomy": anatomy.manual_labels,
    "dkt": anatomy.dkt,
    "disease": disease.edited_brains,
    "slight_motion": disease.slight_motion,
    "noise": disease.noisy_heads,
    "shrinkage": disease.shrunk_hippocampus,
    "thickness": thickness.thickness,
    "masks": heads.masks,
    "head_size": heads.head_size,
    "atrophy": heads.atrophy,
    "status": odd_scans.statuses,
    "cut": odd_scans.oblique_cut,
    "mp2rage": odd_scans.mp2rage,
    "pet_alignment": pet.alignment,
    "pet_checks": pet_checks.checks,
    "pet_alone": pet_alone.against_t1,
    "pet_alone_others": pet_alone.other_scans,
    "pet_uptake": pet.known_uptake,
    "pvc_thinned": pet_quantities.thinned_cortex,
    "pvc_levels": pet_quantities.real_heads,
    "speed": speed.speed,
}
PIPELINES = ("fast", "ants", "recipe")


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("the number of scans must be 1 or more")
    return int(text)


def section(text: str) -> tuple[str, int | None]:
    name, _, scans = text.partition("=")
    if name not in SECTIONS:
        raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(SECTIONS)}")
    return name, count(scans) if scans else None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="holds oasis_labelled, ixi, mindboggle, brainweb, heads, pet and tables")
    add("--work", type=Path, default=Path("results/benchmark"), help="where scans and outputs are kept")
    add("--pipelines", nargs="+", choices=PIPELINES, help="default: all, the recipe with --recipe-python")
    add(
        "--sections",
        nargs="+",
        type=section,
        default=[(name, None) for name in SECTIONS],
        metavar="NAME[=SCANS]",
        help=f"default: all of {', '.join(SECTIONS)}",
    )
    add("--scans", type=count, help="how many scans a section takes, unless it has its own number")
    add("--recipe-python", type=Path, help="has torch, deepbet, picsl-greedy, SimpleITK and scikit-learn")
    add("--cores", type=count, default=2)
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    if arguments.recipe_python and not arguments.recipe_python.is_file():
        parser.error(f"{arguments.recipe_python} is not a Python interpreter")
    if not arguments.pipelines:
        arguments.pipelines = [name for name in PIPELINES if name != "recipe" or arguments.recipe_python]
    if "recipe" in arguments.pipelines and not arguments.recipe_python:
        parser.error("the recipe needs --recipe-python")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    os.environ.update(ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1", OMP_NUM_THREADS="1", ANTS_RANDOM_SEED="1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or compiling the libraries would be timed
    work = arguments.work.resolve()
    sources = Sources(arguments.data.resolve(), work / "made")
    pipelines = {
        name: Recipe(work / name, arguments.recipe_python)
        if name == "recipe"
        else Product(work / name, name, arguments.cores)
        for name in arguments.pipelines
    }
    for name, scans in arguments.sections:
        scans = scans or arguments.scans
        size = [scans] if scans else []
        columns = {title: SECTIONS[name](pipeline, sources, *size) for title, pipeline in pipelines.items()}
        if name == "speed":
            columns = speed.with_ratios(columns)
        print(f"## {name}\n\n{markdown(columns)}\n", flush=True)


if __name__ == "__main__":
    main()
