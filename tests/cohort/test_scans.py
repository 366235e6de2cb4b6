from pathlib import Path

import pytest

from neurofuse.cohort.user_atlas import read_region_names
from neurofuse.errors import InputError


def test_only_raw_t1_and_pet_images_are_scans(study):
    study.bids("sub-1_T1w", "sub-1_T2w", "sub-1_part-phase_T1w")
    others = ["derivatives/sub-9/anat/sub-9_T1w.nii", "sub-1/anat/._sub-1_T1w.nii"]
    for name in (*others, "sub-2/anat/sub-2_T1w.hdr", "sub-2/anat/sub-2_T1w.img", "sub-3/anat/sub-3_T1w.mgz"):
        study.write(f"bids/{name}")
    assert [Path(scan.path).name for scan in study.build().scans] == [
        "sub-1_T1w.nii.gz",
        "sub-2_T1w.hdr",
        "sub-3_T1w.mgz",
    ]


def test_whatever_is_passed_over_is_counted(study):
    study.bids("sub-1_T1w", "sub-1_FLAIR", "sub-1_inv-1_T1w", "sub-2_T2w", Modality="MR")
    for name in ("pet/sub-1_pet.v", "anat/dicom/1.dcm", "sourcedata/sub-1_T1w.nii", "sub-1_scans.tsv"):
        study.write(f"bids/sub-1/{name}")
    cohort = study.build()
    assert cohort.counts == {
        "Files and folders passed over in the subjects' folders": 6,
        "Subjects' folders with no T1 or PET": 1,
    }
    assert all(f"1 {kind}" in cohort.notes[0] for kind in ("FLAIR", "T2w", ".v", ".dcm"))
    Path("bids/sub-1/anat/sub-1_T1w.nii.gz").unlink()
    assert "1 FLAIR" in study.refusal()


def test_one_reconstruction_of_the_t1_serves_the_cohort(study):
    study.bids("sub-1_T1w", "sub-2_T1w", *(f"sub-{n}_rec-norm_T1w" for n in (1, 2, 3, 4)))
    assert study.used() == [f"sub-{n}_rec-norm_T1w" for n in (1, 2, 3, 4)]
    assert study.build().counts == {}
    assert study.used(imaging={"rec": "none"}) == ["sub-1_T1w", "sub-2_T1w"]
    assert "They have: none, norm" in study.refusal(imaging={"rec": "filtered"})
    study.bids("sub-5_T1w", "sub-6_acq-spgr_T1w")
    assert study.used()[4:] == ["sub-6_acq-spgr_T1w"]
    assert study.build().counts == {
        "Sessions whose t1 is left out for lack of rec-norm": 1,
        "Kinds of T1 mixed": 2,
    }
    assert "sub-5_T1w" in study.used(overrides={"sub-5": {"t1": {"reinstate": True}}})


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ({"ImageType": ["M", "ND"]}, {"ImageType": ["M", "ND", "NORM"]}),
        ({"ImageType": ["M", "ND"]}, {"ImageType": ["M", "DIS3D"]}),
        ({"MagneticFieldStrength": 1.5}, {"MagneticFieldStrength": 3}),
    ],
)
def test_runs_that_only_their_sidecars_tell_apart_are_of_the_commonest_kind(study, rare, common):
    wanted = ["sub-1_run-2_T1w", "sub-2_run-1_T1w", "sub-3_T1w"]
    study.bids("sub-1_run-1_T1w", "sub-2_run-2_T1w", **rare)
    study.bids(*wanted, **common)
    assert (study.used(), study.build().counts) == (wanted, {})
    study.write("bids/sub-3/anat/sub-3_T1w.json", "{")
    assert "sub-3_T1w" in study.used()


def test_a_rows_rec_is_its_pets_if_it_has_one(study):
    rows = "1,a.nii,p.nii,x\n1,a.nii,q.nii,y\n2,b.nii,r.nii,y\n3,c.nii,,\n"
    study.write("scans.csv", f"id,t1,fdg,rec\n{rows}")
    used = [Path(scan.path).stem for scan in study.build(scans="scans.csv").scans if not scan.status]
    assert used == ["a", "q", "b", "r", "c"]


def test_the_commonest_sequence_is_preferred(study):
    study.bids("sub-1_acq-a_T1w", "sub-1_acq-b_T1w", "sub-2_acq-b_T1w")
    assert study.used() == ["sub-1_acq-b_T1w", "sub-2_acq-b_T1w"]


def test_unit1_stands_in_where_there_is_no_t1w(study):
    study.bids("sub-1_T1w", "sub-1_UNIT1", "sub-2_UNIT1", "sub-2_inv-1_MP2RAGE", "sub-3_UNIT1")
    assert study.used() == ["sub-1_T1w", "sub-2_UNIT1", "sub-3_UNIT1"]
    assert "Kinds of T1 mixed: 2 (UNIT1 in 2, plain T1w in 1)" in " ".join(study.build().notes)
    assert study.used(overrides={"sub-1": {"t1": {"use": "UNIT1"}}})[0] == "sub-1_UNIT1"


def test_a_file_in_another_persons_folder_is_refused(study):
    study.write("bids/sub-1/anat/sub-2_T1w.nii")
    assert "different people or sessions" in study.refusal()


def test_sessions_that_would_collide_are_refused(study):
    study.bids("sub-1_ses-M00_T1w", "sub-1_ses-M000_T1w")
    assert "collide" in study.refusal()


def test_runs_in_one_session_only_and_their_override(study):
    study.bids("sub-1_ses-1_T1w", "sub-1_ses-2_run-10_T1w", "sub-1_ses-2_run-02_T1w", "sub-1_ses-2_run-1_T1w")
    assert study.used() == ["sub-1_ses-1_T1w", "sub-1_ses-2_run-1_T1w"]
    assert (
        study.scans()["sub-1_ses-2_run-02_T1w"].reason
        == "sub-1_ses-2_run-1_T1w.nii.gz is used for this session"
    )
    assert study.used(overrides={"sub-1_ses-2": {"t1": {"use": "run-2"}}})[1] == "sub-1_ses-2_run-02_T1w"
    assert "'run-3' is in none of" in study.refusal(overrides={"sub-1_ses-2": {"t1": {"use": "run-3"}}})


def test_overrides_reach_only_their_scan(study):
    study.bids("sub-007_ses-1_T1w", "sub-007_ses-2_T1w", "sub-007_ses-2_trc-FDG_pet", "sub-008_T1w")
    mask = study.write("mask.nii")
    before = study.scans()
    after = study.scans(
        overrides={"007_ses-02": {"t1": {"mask": "mask.nii", "reinstate": True, "orientation": "pil"}}}
    )
    (changed,) = (scan for stem, scan in after.items() if scan != before[stem])
    assert (changed.name, changed.mask, changed.reinstated, changed.orientation) == (
        "sub-007_ses-2",
        str(mask),
        True,
        "PIL",
    )
    reinstated = {"t1": {"reinstate": True}}
    for overrides in ({"sub-007": {"exclude": True} | reinstated}, {"sub-007": {"exclude": True}}):
        assert study.used(overrides=overrides | {"sub-007_ses-2": reinstated}) == ["sub-008_T1w"]


def test_a_mark_on_a_new_person_s_scan_changes_no_input_of_the_study_s_analyses(study):
    study.bids("sub-007_T1w")
    config = {"bids": "bids", "predict": {"bids": "new", "models": ["model.json"]}}
    before, after = (
        study.build(**config, overrides=marks) for marks in ({}, {"sub-new": {"t1": {"exclude": True}}})
    )
    assert (after.counts, after.visits) == (before.counts, before.visits)
    assert after.notes == ["Overrides that name no scan of this cohort: 1 (sub-new)."]


def test_an_override_that_would_do_nothing_is_refused(study):
    study.bids("sub-007_ses-1_T1w", "sub-007_ses-2_T1w")
    overrides = {
        "sub-070_ses-1": {"exclude": True},
        "sub-007": {"t1": {"mask": "no.nii"}, "fdg": {"exclude": True}},
    }
    message = study.refusal(overrides=overrides)
    for cause in ("Did you mean 'sub-007_ses-1'", "a mask fits one scan", "no such file", "no fdg scan"):
        assert cause in message


def test_a_scans_table_is_relative_to_itself_and_an_absent_file_stops_nobody(study):
    present = study.write("data/raw files/{a}, é.nii.gz")
    study.write(
        "data/scans.csv", 'ID;T1;FDG;Diagnosis\n1;"raw files\\{a}, é.nii.gz";;AD\n2;absent.nii;n/a;CN\n'
    )
    cohort = study.build(scans="data/scans.csv")
    assert [(Path(scan.path), scan.status) for scan in cohort.scans] == [
        (present, None),
        (present.parents[1] / "absent.nii", None),
    ]
    assert list(cohort.counts.values()) == [1]
    assert cohort.visits.info["Diagnosis"] == ["AD", "CN"]
    assert cohort.modalities == ["gm", "volume", "thickness", "gm_density", "wm_density"]


def test_a_path_is_taken_letter_for_letter_and_unread_images_are_counted(study):
    decomposed = study.write("Rene\u0301.nii")
    study.write("scans.csv", f"id,t1,pet\n1,{decomposed.name},b.nii.gz\n")
    cohort = study.build(scans="scans.csv")
    assert Path(cohort.scans[0].path) == decomposed
    assert cohort.counts == {"Columns of images in the scans table that are not read": 1}


def test_an_empty_or_broken_list_of_scans_stops_nobody(study):
    study.bids("sub-1_T1w", "sub-2_T1w")
    study.write("bids/sub-1/sub-1_scans.tsv")
    study.write("bids/sub-1/sub-1_sessions.tsv")
    study.write("bids/sub-2/sub-2_scans.tsv", "anat/sub-2_T1w.nii.gz\n")
    assert study.used() == ["sub-1_T1w", "sub-2_T1w"]
    assert study.build().counts == {"Scans files whose dates could not be read": 1}


def test_two_files_for_one_visit_need_a_run(study):
    study.write("scans.csv", "id,t1\n1,a.nii\n1,b.nii\n")
    assert "row 2 and row 3, column t1" in study.refusal(scans="scans.csv")
    study.write("scans.csv", "id,run,t1,age\n1,2,a.nii,70\n1,1,b.nii,70\n")
    assert study.used(scans="scans.csv") == ["b"]


def test_inputs_are_left_as_they_are(study):
    study.bids("sub-1_T1w")
    study.bids("sub-1_pet", TracerName="FDG")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    assert len(study.build().scans) == 2
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


@pytest.mark.parametrize(
    "text",
    [
        "index\tname\n0\tBackground\n1\tLeft_A\n12\tRight_B\n",
        "My atlas\n\nName;Index;colour\nLeft_A;1;red\nRight_B;12,0;blue\n",
        "id,label\n1,Left_A\n12,Right_B\n",
        "1,Left_A\n12,Right_B\n",
        "1 Left_A 2001\n12 Right_B 2002\n",
        "# No. Label Name: R G B A\n  0  Unknown 0 0 0 0\n  1  Left_A   1 2 3 0\n 12  Right_B  4 5 6 0\n",
    ],
)
def test_an_atlas_names_its_regions_in_any_usual_way(study, text):
    assert read_region_names(study.write("names.txt", text)) == {1: "Left_A", 12: "Right_B"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("index,name\n1,A\n2,a\n", "a name of its own"),
        ("index,name\n1,A\n1,B\n", "row 3: label 1 has a second name"),
        ("index,name\n1.5,A\n", "row 2: expected"),
        ("A\nB\n", "index and name"),
    ],
)
def test_faulty_region_names_are_refused(study, text, cause):
    with pytest.raises(InputError, match=cause):
        read_region_names(study.write("names.csv", text))
