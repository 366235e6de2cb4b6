import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from neurofuse.evaluation.norms.reference import FEWEST_CONTROLS
from neurofuse.files import read_json, read_tsv
from neurofuse.settings.model import Demo
from neurofuse.simulation import heads, phantom, scanner
from neurofuse.simulation.anatomy import Anatomy, make_head
from neurofuse.simulation.people import MISLABELLED, PLANTED, make_people
from neurofuse.simulation.phantom import region_indexes
from neurofuse.simulation.space import rigid
from neurofuse.simulation.subject import REGIONAL_SD

ANATOMY = Anatomy(seed=3)
VOXEL_MM = 3.0


@pytest.fixture(scope="module")
def healthy():
    return make_head(ANATOMY, VOXEL_MM)


def changed(**changes):
    return make_head(replace(ANATOMY, **changes), VOXEL_MM)


def centre_mm(values, affine):
    return nib.affines.apply_affine(affine, ndimage.center_of_mass(values))


def region(head, name):
    return head.labels == region_indexes()[name]


def test_an_unwarped_head_has_the_templates_volume_at_its_size():
    volumes = changed(variation=0, size=0.9).volumes()
    assert volumes["head_size"] == pytest.approx(phantom.load_phantom().mask.sum() * 0.9**3, rel=0.005)
    assert sum(volumes[f"{tissue}_volume"] for tissue in ("gm", "wm", "csf")) == pytest.approx(
        volumes["head_size"]
    )


@pytest.mark.parametrize("share", [0, 0.15, 0.7])
def test_a_region_loses_exactly_the_stated_share(healthy, share):
    names = ["hippocampal_formation_L", "precuneus_R"]
    head = changed(grey_loss=dict.fromkeys(names, share))
    for name in names:
        assert head.grey_volumes()[name] / healthy.grey_volumes()[name] == pytest.approx(1 - share, abs=0.002)
    elsewhere = ~region(healthy, names[0]) & ~region(healthy, names[1])
    assert np.array_equal(head.grey[elsewhere], healthy.grey[elsewhere])
    np.testing.assert_allclose(head.grey + head.white + head.fluid, head.mask, atol=1e-5)


def test_the_brain_shrinks_inside_an_unchanged_skull(healthy):
    head = changed(brain_loss=0.05)
    assert (head.grey + head.white).sum() / (healthy.grey + healthy.white).sum() == pytest.approx(
        0.95, abs=0.004
    )
    assert np.array_equal(head.mask, healthy.mask)
    assert np.array_equal(head.outside, healthy.outside)


def test_ventricles_grow_at_the_cost_of_white_matter(healthy):
    head = changed(ventricle_growth=1)
    grown, before = (region(each, "lateral_ventricle_L").sum() for each in (head, healthy))
    assert grown / before == pytest.approx(1.7, abs=0.1)
    assert head.grey.sum() == pytest.approx(healthy.grey.sum(), rel=0.01)
    assert head.white.sum() < 0.98 * healthy.white.sum()


@pytest.mark.parametrize("seed", range(3))
def test_warps_do_not_fold(seed):
    nodes = phantom.WARP_STEP * np.indices(phantom.coarse(phantom.load_phantom().mask).shape, np.float32)
    moved = phantom.before_ventricles_grew(nodes + phantom.random_warp(np.random.default_rng(seed)), 2.0)
    jacobian = np.stack(np.gradient(moved, phantom.WARP_STEP, axis=(1, 2, 3)), axis=-1)
    assert np.linalg.det(np.moveaxis(jacobian, 0, -2)).min() > 0


def test_a_left_lesion_darkens_the_left_of_the_t1(healthy):
    before, after = (scanner.t1_image(head, bias=0) for head in (healthy, changed(lesion=(-40, -20, 45))))
    assert centre_mm(before.get_fdata() - after.get_fdata(), after.affine)[0] == pytest.approx(
        -40 * 0.92, abs=4
    )
    assert centre_mm(region(healthy, "precentral_gyrus_L"), healthy.affine)[0] < -20


def test_a_pose_moves_the_same_anatomy(healthy):
    pose = rigid([8, -5, 10], [3, -4, 2])
    head = make_head(ANATOMY, VOXEL_MM, pose)
    for name in ("middle_frontal_gyrus_L", "thalamus_R"):
        expected = nib.affines.apply_affine(pose, centre_mm(region(healthy, name), healthy.affine))
        np.testing.assert_allclose(centre_mm(region(head, name), head.affine), expected, atol=0.5)


def test_pet_shows_a_point_at_6_mm_where_its_pose_says():
    head = make_head(ANATOMY, 2.0)
    point = np.zeros_like(head.grey)
    point[30, 70, 60] = 1000
    pet_to_t1 = rigid([10, 5, -8], [6, -3, 4])
    pet = scanner.pet_image(head, point, pet_to_t1, noise=0)
    counts = pet.get_fdata()
    found = nib.affines.apply_affine(pet_to_t1 @ pet.affine, np.argwhere(counts))
    weights = counts[counts > 0]
    np.testing.assert_allclose(np.average(found, 0, weights), centre_mm(point, head.affine), atol=0.05)
    np.testing.assert_allclose(
        np.sqrt(8 * np.log(2) * np.diag(np.cov(found.T, aweights=weights, ddof=0))), 6, rtol=0.02
    )


def test_each_tracer_is_brightest_where_it_should_be(healthy):
    def cortex_over_white(uptake):
        means = scanner.regional_activity(healthy, scanner.activity(healthy, uptake))
        return means["precuneus_L"] / means["parietal_lobe_wm_L"]

    assert cortex_over_white(scanner.FDG) > 1.5
    assert cortex_over_white(scanner.AMYLOID_POSITIVE) > 1.1
    assert cortex_over_white(scanner.AMYLOID_NEGATIVE) < 0.7


def test_thinning_takes_its_share_of_the_cortex_alone(healthy):
    before, after = healthy.grey_volumes(), changed(thinning=0.25).grey_volumes()
    for name in region_indexes(tissue="cortex"):
        assert after[name] / before[name] == pytest.approx(0.75, abs=0.01)
    assert after["thalamus_L"] == before["thalamus_L"]


def test_tau_rises_in_the_temporal_lobe_and_is_off_target_without_disease(healthy):
    negative, positive = (
        scanner.regional_activity(healthy, scanner.activity(healthy, uptake))
        for uptake in (scanner.tau(1), scanner.tau(2.5, asymmetry=0.5))
    )
    rise = {name: positive[name] - negative[name] for name in negative}
    assert rise["inferior_temporal_gyrus_R"] / rise["inferior_temporal_gyrus_L"] == pytest.approx(
        0.5, abs=0.05
    )
    assert rise["precentral_gyrus_L"] < 0.03 * rise["inferior_temporal_gyrus_L"]
    assert negative["putamen_L"] > 1.4 * negative["cerebellar_grey"]
    assert 0.5 < healthy.choroid.sum() * VOXEL_MM**3 / 1000 < 5  # ml


def test_an_amyloid_scans_scalp_is_patchy_and_in_places_hotter_than_white_matter(healthy):
    uptake = scanner.amyloid(1)
    scalp = scanner.activity(healthy, uptake)[healthy.outside > 0.5]
    assert np.quantile(scalp, 0.1) < uptake.white / 2
    assert np.quantile(scalp, 0.9) > uptake.white


def test_the_cohort_is_balanced_and_misses_some_pet():
    people = make_people(24, seed=0)
    controls, patients = (
        [person for person in people if person.diagnosis == group] for group in ("CN", "AD")
    )
    assert len(controls) == len(patients) == 12
    assert [(one.sex, one.tracers) for one in controls] == [(one.sex, one.tracers) for one in patients]
    assert {patient.age - control.age for control, patient in zip(controls, patients, strict=True)} == {4}
    assert {person.tracers for person in people} == {("fdg", "amyloid"), ("fdg",), ("amyloid",), ()}
    assert people[:6] == make_people(6, seed=0) != make_people(6, seed=1)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    heads.write_cohort(folder, n_subjects=6, voxel_mm=VOXEL_MM)
    return folder


def test_the_saved_truth_describes_the_saved_images(cohort):
    truth = read_json(cohort / "truth/sub-002.json")
    labels = nib.load(cohort / "truth/sub-002_atlas-roi93_dseg.nii.gz")
    pet = nib.load(cohort / "bids/sub-002/pet/sub-002_trc-FDG_pet.nii.gz")
    to_pet = np.linalg.inv(truth["fdg"]["pet_to_t1"] @ pet.affine) @ labels.affine
    aligned = ndimage.affine_transform(pet.get_fdata(), to_pet, output_shape=labels.shape)
    measured = ndimage.mean(aligned, labels.get_fdata(), list(region_indexes().values())) / 1000
    expected = [truth["fdg"]["regional_activity"][name] for name in region_indexes()]
    sizes = np.bincount(labels.get_fdata().astype(int).ravel())[list(region_indexes().values())]
    assert np.average(np.abs(measured / expected - 1), weights=sizes) < 0.015  # small regions are noisy
    assert read_json(cohort / "bids/dataset_description.json")["Simulated"]


def test_people_lose_as_much_in_the_planted_regions_as_their_severity_says(cohort):
    mean_share = np.mean([share for share, _ in PLANTED.values()])
    for person in read_tsv(cohort / "truth/people.tsv").itertuples():
        losses = read_json(cohort / f"truth/{person.participant_id}.json")["anatomy"]["grey_loss"]
        assert set(losses) == set(read_json(cohort / "truth/planted.json")) == set(PLANTED)
        error = REGIONAL_SD / np.sqrt(len(losses))
        assert np.mean([*losses.values()]) == pytest.approx(person.severity * mean_share, abs=3 * error)


def test_the_demos_groups_overlap_and_its_controls_suffice_for_norms():
    people = make_people(Demo().subjects, seed=0)
    ill = [person.diagnosis == "AD" for person in people]
    by_age, by_severity = (
        roc_auc_score(ill, [vars(one)[key] for one in people]) for key in ("age", "severity")
    )
    assert 0.5 < by_age < by_severity < 1
    controls = [one for one in people if one.diagnosis == "CN" and one.participant_id != MISLABELLED]
    assert sum("fdg" in one.tracers for one in controls) >= FEWEST_CONTROLS


def test_one_person_made_alone_is_the_same(cohort, tmp_path):
    heads.write_subject(tmp_path, "sub-004", n_subjects=6, voxel_mm=VOXEL_MM)
    heads.write_layout(tmp_path, n_subjects=6)
    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("sub-004*.*")]
    assert len(files) == 8
    assert all((tmp_path / file).read_bytes() == (cohort / file).read_bytes() for file in files)


def test_the_layout_needs_no_numerical_library():
    code = "import sys, neurofuse.simulation.heads; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
