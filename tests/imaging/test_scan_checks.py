import nibabel as nib
import numpy as np
import pytest
from imaging_runs import run_pet, run_t1
from PIL import Image
from scipy import ndimage, stats

from neurofuse.imaging.core.volume import Volume
from neurofuse.imaging.qc.close_ups import close_ups
from neurofuse.imaging.qc.overlay import RED, Slices, whole_planes
from neurofuse.imaging.qc.sheet import in_digits, sheet_of
from neurofuse.simulation import scanner
from neurofuse.simulation.anatomy import Anatomy, make_head


def t1(head):
    return scanner.t1_image(head).get_fdata()


def pet(head, uptake=scanner.FDG):
    return scanner.pet_image(head, scanner.activity(head, uptake)).get_fdata()


def noise(head):
    return np.random.default_rng(0).random(head.mask.shape)


NOT_A_T1 = {
    "noise": (noise, "noise"),
    "blank": (lambda head: 0 * noise(head), "blank"),
    "t2": (lambda head: head.fluid + 0.5 * head.grey + 0.35 * head.white + head.outside / 2, "T2"),
    "fdg": (pet, "PET"),
    "amyloid": (lambda head: pet(head, scanner.AMYLOID_NEGATIVE), "PET"),
    "half": (
        lambda head: t1(head) * (np.arange(len(head.mask)) < len(head.mask) // 2)[:, None, None],
        "missing",
    ),
}
NOT_ITS_PET = {
    "noise": (noise, "noise"),
    "blob": (lambda head: ndimage.gaussian_filter(1.0 * head.mask, 5), "anatomy"),
    "upturned": (lambda head: pet(head)[:, :, ::-1], "does not"),
    "z-scored": (lambda head: stats.zscore(pet(head), axis=None), "zero has been moved"),
    "t1": (t1, "not a PET"),
}


@pytest.mark.parametrize("kind", NOT_A_T1)
def test_what_is_not_a_whole_t1_fails_with_a_reason(tmp_path, head, kind):
    make, reason = NOT_A_T1[kind]
    run = run_t1(tmp_path, "sub-bad", head.image(make(head))).run("overlay")
    assert run.status == "failed"
    assert reason in run.reason
    assert "features" not in run.values
    assert not list(tmp_path.rglob("*_probseg.nii.gz"))
    assert "Its T1 failed" in run_pet(run, "sub-bad", head.image(noise(head))).reason


@pytest.mark.parametrize("kind", NOT_ITS_PET)
def test_a_pet_that_will_not_align_fails(person, head, kind):
    make, reason = NOT_ITS_PET[kind]
    run = run_pet(person, "sub-bad", head.image(make(head)))
    assert run.status == "failed"
    assert reason in run.reason
    assert not run.paths.pet_transform.exists()


def test_hot_spots_do_not_hide_a_pets_anatomy(person, head):
    values = pet(head)
    spots = np.zeros(values.shape)
    spots[tuple(np.argwhere(head.white > 0.9)[::9000].T)] = 1
    spots = ndimage.gaussian_filter(spots, 2.5)
    hot = run_pet(person, "sub-hot", head.image(values + 3 * values.max() * spots / spots.max()))
    assert hot.figures["pet_detail"] > 0.55


def test_a_reinstated_scan_is_measured_but_doubted(person, head):
    run = run_pet(person, "sub-back", head.image(t1(head)), reinstated=True)
    assert run.status == "warn"
    assert run.features("fdg").notna().all()


def test_severe_atrophy_is_no_failure(tmp_path):
    losses = dict.fromkeys(
        ["hippocampal_formation_L", "hippocampal_formation_R", "middle_temporal_gyrus_L"], 0.5
    )
    head = make_head(Anatomy(seed=9, ventricle_growth=4, brain_loss=0.12, grey_loss=losses))
    run = run_t1(tmp_path, "sub-atrophy", scanner.t1_image(head)).run("overlay")
    assert run.status == "ok", run.reason
    assert Image.open(run.paths.overlay).height > 900


def test_the_overlay_shows_the_left_on_the_left(head):
    image = Volume(t1(head).astype(np.float32), head.affine)
    slices = Slices(whole_planes(image.like(head.mask)), image, 1)
    x = nib.affines.apply_affine(head.affine, np.moveaxis(np.indices(head.mask.shape), 0, -1))[..., 0]
    panel = slices.outlined("", image.like(head.mask & (x < image.like(head.mask).centroid()[0] - 15)), RED)
    width = slices.planes[-1].shape[0]
    red = (np.array(sheet_of("sub-01", [panel]))[:, -width:] == RED).all(axis=-1)
    assert 0 < np.argwhere(red)[:, 1].max() < width / 2


def test_a_colour_bar_is_labelled_in_plain_digits():
    assert list(map(in_digits, [7004.2, 123456, 1.5678, 2.0])) == ["7000", "123000", "1.57", "2"]


def test_each_close_up_cuts_its_structure_wherever_it_lies():
    codes, lesions = np.zeros((2, 90, 90, 90), np.float32)
    codes[15:20, 30:45, 20:25] = codes[65:71, 50:65, 30:36] = 1
    codes[40:50, 30:60, 50:55] = 2
    codes[5:10, 5:10, 5:10] = 3
    lesions[70:75, 20:25, 70:75] = 1
    grid = Volume(codes, np.diag([1.5, 1.5, 1.5, 1]))
    names = {1: "Hippocampus", 2: "lateral_ventricle_L", 3: "parahippocampal"}
    panels = list(close_ups(grid, 3, [(grid, names)], grid.like(lesions)))
    assert len(panels) == 4
    for panel in panels:
        (colour,) = panel.key.values()
        assert all((half == colour).all(axis=-1).any() for half in np.hsplit(panel.picture, 2))
