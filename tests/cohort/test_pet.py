from pathlib import Path

import nibabel
import numpy as np
import pytest
from blank_scans import write_blank

from neurofuse.cohort.store import freeze, load_manifest
from neurofuse.cohort.visits.loading import visits_of
from neurofuse.evaluation.dataset.preview import check_analyses
from neurofuse.evaluation.summary import who_was_left_out
from neurofuse.imaging.core.reading import RawImage
from neurofuse.imaging.pet.frames import static_pet
from neurofuse.modalities import identify_tracer
from neurofuse.planning.validation import validated_cohorts
from neurofuse.settings.analysis import Analysis
from neurofuse.settings.load import load_settings

PET = "sub-1_trc-FDG_pet"


@pytest.mark.parametrize(
    ("tracer", "spellings"),
    [
        (
            "fdg",
            [
                "FDG",
                "18FFDG",
                "[18F]FDG",
                "Fluorodeoxyglucose",
                "Fludeoxyglucose F18",
                "2-deoxy-2-[18F]fluoro-D-glucose",
            ],
        ),
        ("florbetapir", ["AV45", "18FAV45", "18F-AV-45", "Amyvid", "FBP"]),
        ("pib", ["PiB", "11CPIB", "Pittsburgh compound B"]),
        ("florbetaben", ["18FFBB", "Neuraceq"]),
        ("flutemetamol", ["18FFMM", "Flutemetamol"]),
        ("flortaucipir", ["AV1451", "18FAV1451", "Flortaucipir F18", "T807", "FTP", "Tauvid"]),
        ("mk6240", ["[18F]MK-6240"]),
        ("pi2620", ["PI-2620", "izaflortaucipir"]),
        ("ro948", ["RO948", "RO-6958948"]),
        (None, ["GTP1", "THK5351", "tau", "FDOPA", "UCB-J", ""]),
    ],
)
def test_tracer_spellings(tracer, spellings):
    assert {identify_tracer(spelling) for spelling in spellings} == {tracer}


def test_the_sidecar_outranks_the_name_and_other_tracers_are_counted(study):
    study.bids("sub-1_T1w", "sub-2_T1w", "sub-2_task-rest_acq-fdg_pet", "sub-2_trc-11CUCBJ_pet", "sub-2_pet")
    study.bids("sub-1_trc-A_pet", TracerName="[11C]PiB")
    study.bids(PET, TracerName="FDOPA")
    cohort = study.build()
    assert [(scan.name, scan.modality, scan.tracer) for scan in cohort.scans if scan.tracer] == [
        ("sub-1", "amyloid", "pib"), ("sub-2", "fdg", "fdg")
    ]  # fmt: skip
    assert sum(cohort.counts.values()) == 2
    assert cohort.visits.info["amyloid_tracer"] == ["pib", None]
    assert study.scans(pet={"tracer": "AV45"})["sub-2_pet"].tracer == "florbetapir"


def test_a_pet_of_unknown_tracer_is_a_failed_scan(study):
    study.bids(
        "sub-1_T1w", "sub-1_pet", "sub-2_T1w", "sub-2_acq-static_pet", "sub-3_T1w", "sub-3_trc-PIB_pet"
    )
    study.write("bids/sub-1/pet/sub-1_pet.json", '{"TracerName": "PIB",')
    scans = study.scans()
    for stem, cause in {"sub-1_pet": "not valid JSON", "sub-2_acq-static_pet": "pet.tracer"}.items():
        assert (scans[stem].modality, scans[stem].tracer, scans[stem].status) == ("amyloid", None, "failed")
        assert scans[stem].reason.startswith("its tracer is unknown")
        assert cause in scans[stem].reason


def test_a_name_that_contradicts_the_tracer_is_heeded(study):
    study.write("scans.csv", "id,t1,fdg,amyloid\n1,t.nii,a_trc-AV45_pet.nii,b_acq-AV1451_pet.nii\n")
    assert study.used(scans="scans.csv") == ["t"]
    study.bids("sub-1_T1w")
    study.bids(PET, TracerName="PIB")
    assert "its name says FDG" in study.scans()[PET].reason


@pytest.mark.parametrize(
    "filler", ["Other", "Unknown tracer", "F-18", "^18^Fluorine", "Not specified", "n/a"]
)
def test_a_value_that_names_no_tracer_overrides_nothing(study, filler):
    study.write("scans.csv", "id,t1,fdg,amyloid\n1,t.nii,a.nii,b_FBB.nii\n")
    for name in ("a", "b_FBB"):
        study.write(f"{name}.json", f'{{"Radiopharmaceutical": "{filler}"}}')
    scans = study.build(scans="scans.csv").scans[1:]
    assert [(scan.tracer, scan.status, scan.reason) for scan in scans] == [
        ("fdg", None, ""),
        ("florbetaben", None, ""),
    ]
    study.bids("sub-1_T1w", "sub-2_T1w", "sub-3_T1w")
    study.bids("sub-1_trc-AV45_pet", "sub-3_pet", Radiopharmaceutical=filler)
    study.bids("sub-2_pet", TracerName=filler, Radiopharmaceutical="Florbetaben F^18^")
    scans = [scan for scan in study.build(pet={"tracer": "PiB"}).scans if scan.tracer]
    assert [(scan.tracer, scan.reason) for scan in scans] == [
        ("florbetapir", ""),
        ("florbetaben", ""),
        ("pib", ""),
    ]


def test_another_tracer_overrides_the_name_but_an_unknown_word_does_not(study):
    study.bids("sub-1_T1w", "sub-2_T1w", "sub-3_T1w")
    study.bids("sub-1_trc-AV45_pet", TracerName="[11C]raclopride")
    study.bids("sub-2_trc-AV45_pet", "sub-3_pet", Radiopharmaceutical="Study 12 dose")
    scans = [scan for scan in study.build(pet={"tracer": "PiB"}).scans if scan.modality != "t1"]
    assert [(scan.name, scan.tracer, scan.faults) for scan in scans] == [
        ("sub-2", "florbetapir", ("tracer_conflict",))
    ]


def test_dates_outrank_a_shared_session_in_pairing(study):
    study.write(
        "scans.csv",
        "id,session,t1,t1_date,fdg,fdg_date\n1,1,a.nii,2010-01-01,b.nii,2010-03-01\n"
        "2,1,c.nii,2010-01-01,d.nii,2012-01-01\n"
        "3,1,e.nii,2010-01-01,f.nii,2012-01-01\n3,2,g.nii,2012-02-01,,\n",
    )
    scans = study.scans(scans="scans.csv")
    assert [scans[name].t1 for name in "bdf"] == ["sub-1_ses-1", None, "sub-3_ses-2"]
    assert (scans["d"].route, scans["d"].faults) == ("pet_only", ("other_visit",))
    assert study.build(scans="scans.csv").visits.scans["fdg"] == ["ses-1", None, None, "ses-1"]


def test_a_pet_goes_without_a_t1_that_is_excluded_but_not_without_one_that_failed(study):
    study.bids("sub-1_T1w", PET)
    assert study.scans(overrides={"sub-1": {"t1": {"exclude": True}}})[PET].route == "pet_only"
    study.write("bids/sub-1/anat/sub-1_T1w.nii.gz", "no image")
    write_blank(Path(f"bids/sub-1/pet/{PET}.nii.gz"))
    (pet,) = (
        scan
        for scan in validated_cohorts(load_settings({"bids": "bids"}))[""].scans
        if scan.modality == "fdg"
    )
    assert (pet.route, pet.faults) == (None, ("t1_failed",))
    assert "exclude it" in pet.reason


def test_the_flow_tells_excluded_and_failed_scans_from_absent_ones(study):
    study.write("p.csv", "id,diagnosis\n" + "".join(f"{n},{'AD' if n % 2 else 'CN'}\n" for n in range(16)))
    study.bids(*(f"sub-{n}_T1w" for n in range(1, 16)), "sub-2_run-2_T1w")
    study.write("bids/sub-2/anat/sub-2_T1w.nii.gz", "no image")
    analyses = study.analysis(modalities="gm")
    overrides = {"sub-1": {"exclude": True}, "sub-2": {"t1": {"use": "sub-2_T1w"}}}
    config = {"bids": "bids", "participants": "p.csv", "analyses": analyses, "overrides": overrides}
    for path in Path("bids").glob("sub-*/anat/*.nii.gz"):
        if path.name != "sub-2_T1w.nii.gz":
            write_blank(path)
    cohort = validated_cohorts(load_settings(config))[""]
    data = check_analyses({"a": Analysis(**analyses["a"])}, visits_of(cohort))["a"]
    assert data.about["reasons"] == {
        "sub-0": "Had no gm",
        "sub-1": "Their T1 was excluded",
        "sub-2": "Their T1 failed",
    }
    assert cohort.counts["Participants with no scan and in no table"] == 1

    study.write("csf.csv", "id,abeta\n" + "".join(f"{n},{n * 7 % 5}\n" for n in range(16)))
    both = study.analysis(modalities=["gm", "csf"], methods=["svm"])
    cohort = validated_cohorts(load_settings(config | {"tables": {"csf": "csf.csv"}, "analyses": both}))[""]
    flow = check_analyses({"a": Analysis(**both["a"])}, visits_of(cohort))["a"].about["flow"]
    lacking = {step["step"]: step["removed"] for step in flow[2:-1]}
    assert lacking == {"Had no gm": 1, "Their T1 was excluded": 1, "Their T1 failed": 1}
    (said,) = who_was_left_out([{"name": "svm", "status": "ok", "classes": [7, 6], "lacking": lacking}])
    assert said == (
        "1 person had no gm, 1 person's T1 was excluded and 1 person's T1 failed, so 13 were analysed."
    )


@pytest.mark.parametrize("complete_cases", [False, True])
def test_a_pet_that_was_lost_at_the_analysed_visit_is_not_called_absent(study, complete_cases):
    study.write("p.csv", "id,diagnosis\n" + "".join(f"{n},{'AD' if n % 2 else 'CN'}\n" for n in range(16)))
    scans = [f"sub-{n}_ses-1_{kind}" for n in range(16) for kind in ("T1w", "trc-FDG_pet")]
    study.bids(*scans[:-1], *(f"sub-{n}_ses-2_{kind}" for n in (0, 1, 15) for kind in ("T1w", "trc-FDG_pet")))
    for path in Path("bids").rglob("*.nii.gz"):
        write_blank(path)
    study.write("bids/sub-0/ses-1/pet/sub-0_ses-1_trc-FDG_pet.nii.gz", "no image")
    first = {"include": {"session_id": ["ses-1"]}, "complete_cases": complete_cases, "methods": ["svm"]}
    analyses = study.analysis(modalities=["gm", "fdg"], **first)
    overrides = {"sub-1_ses-1": {"fdg": {"exclude": True}}}
    config = {"bids": "bids", "participants": "p.csv", "analyses": analyses, "overrides": overrides}
    cohort = validated_cohorts(load_settings(config))[""]
    flow = check_analyses({"a": Analysis(**analyses["a"])}, visits_of(cohort))["a"].about["flow"]
    assert {
        step["step"].partition(" at a visit")[0]: step["removed"] for step in flow if step["removed"]
    } == {
        "Their FDG PET failed": 1,
        "Their FDG PET was excluded": 1,
        "Had no fdg": 1,
    }


def test_a_label_that_follows_the_route_is_told_from_disease(study):
    study.write("p.csv", "id,diagnosis\n" + "".join(f"{n},{'AD' if n < 6 else 'CN'}\n" for n in range(12)))
    study.bids(*(f"sub-{n}_trc-FDG_pet" for n in range(12)), *(f"sub-{n}_T1w" for n in range(6)))
    analyses = study.analysis(modalities="fdg")
    visits = visits_of(study.build(participants="p.csv", analyses=analyses))
    data = check_analyses({"a": Analysis(**analyses["a"])}, visits)["a"]
    assert data.about["site_columns"] == ["fdg_route"]
    assert sorted(data.people.groupby(data.sites)["target"].mean()) == [0, 1]


def test_sidecars_are_inherited(study):
    study.bids("sub-1_T1w")
    study.bids("sub-1_trc-X_pet", FrameTimesStart=[1800, 2700])
    study.write(
        "bids/trc-X_pet.json", '{"TracerName": "FDG", "InjectionStart": 0, "FrameDuration": [900, 900]}'
    )
    study.write("bids/trc-Y_pet.json", '{"TracerName": "PIB"}')
    assert study.scans()["sub-1_trc-X_pet"].frames["durations"] == [900, 900]


def dynamic(study, starts, durations, config=None, **fields):
    study.bids("sub-1_T1w")
    study.bids(PET, FrameTimesStart=starts, FrameDuration=durations, **fields)
    return study.scans(**config or {})[PET]


def test_frames_count_from_the_injection(study):
    scan = dynamic(study, [0, 900], [900, 900], InjectionStart=-1800, ImageDecayCorrected="false")
    assert (scan.status, scan.reason) == (None, "")
    assert scan.frames == {
        "starts": [1800, 2700],
        "durations": [900, 900],
        "window": [1800, 3600],
        "decay_corrected": False,
        "half_life": pytest.approx(109.77 * 60),
    }


@pytest.mark.parametrize(
    ("starts", "durations", "injection", "status", "reason", "fault"),
    [
        ([0, 900], [900, 900], 0, "failed", "cover 0% of the window of fdg, 30 to 60", "outside_window"),
        ([30, 45], [15, 15], 0, "failed", "(seconds)", "outside_window"),
        ([1800, 2400], [600, 600], 0, None, "cover 67%", "outside_window"),
        ([0, 900], [900, 900], None, None, "no InjectionStart", "uncertain_timing"),
        ([1800, 2700], [900000, 900000], 0, "failed", "overlap", "bad_sidecar"),
        ([1800, 2700], [900, 900, 900], None, "failed", "2 FrameTimesStart but 3 FrameDur", "bad_sidecar"),
        ([1800, 2700], ["15 min", 900], None, "failed", "FrameDuration is not in seconds", "bad_sidecar"),
        ([0], [600], -4000, None, "outside the window", "outside_window"),
    ],
)
def test_doubtful_timing_is_said(study, starts, durations, injection, status, reason, fault):
    scan = dynamic(study, starts, durations, InjectionStart=injection)
    assert (scan.status, scan.faults) == (status, (fault,))
    assert reason in scan.reason


def test_a_short_series_can_be_reinstated(study):
    short = {"starts": [1500, 2100], "durations": [600, 100], "InjectionStart": 0}
    assert dynamic(study, **short).status == "failed"
    scan = dynamic(study, **short, config={"overrides": {"sub-1": {"fdg": {"reinstate": True}}}})
    assert (scan.status, scan.faults) == (None, ("outside_window",))

    head = np.exp(-((np.indices((40, 40, 40)) - 19.5) ** 2).T @ [0.02, 0.01, 0.015]).astype("f4") + 0.01
    nibabel.Nifti1Image(np.stack([head, 5 * head], -1), np.diag([4, 4, 4, 1])).to_filename(scan.path)
    average, *_ = static_pet(RawImage(Path(scan.path), None), scan.frames)
    assert average.data.max() == pytest.approx((300 * 1 + 100 * 5) / 400 * head.max(), rel=0.01)


def test_every_fault_has_a_code_that_the_jobs_can_read(study):
    study.bids("sub-1_trc-FDG_pet", "sub-2_T1w", "sub-2_pet", "sub-3_ses-a_T1w", "sub-4_trc-FDG_pet")
    study.bids("sub-3_ses-b_trc-FDG_pet", TracerName="PiB")
    study.write("bids/sub-4/pet/sub-4_trc-FDG_pet.json", "{")
    freeze(study.build(), Path("out"))
    pets = [scan for scan in load_manifest(Path("out")).scans if scan.modality != "t1"]
    assert [[fault.name for fault in scan.faults] for scan in pets] == [
        [],
        ["UNKNOWN_TRACER"],
        ["TRACER_CONFLICT", "UNCERTAIN_T1"],
        ["BAD_SIDECAR"],
    ]
    excluded = study.scans(overrides={"sub-4": {"exclude": True}})["sub-4_trc-FDG_pet"]
    assert (excluded.status, excluded.faults) == ("excluded", ())


def test_a_window_can_be_set(study):
    early = {"starts": [0, 900], "durations": [900, 900], "InjectionStart": 0}
    assert dynamic(study, **early, config={"pet": {"windows": {"FDG": [0, 30]}}}).frames["window"] == [
        0,
        1800,
    ]


def test_a_broken_sidecar_fails_its_scan_alone(study):
    study.bids("sub-1_T1w", PET, "sub-2_T1w", "sub-2_trc-FDG_pet")
    study.write(f"bids/sub-1/pet/{PET}.json", '{"TracerName": "FDG",')
    assert "not valid JSON" in study.scans()[PET].reason
    assert study.used() == ["sub-1_T1w", "sub-2_T1w", "sub-2_trc-FDG_pet"]


def test_pet_pairs_with_the_nearest_t1_within_the_interval(study):
    study.bids("sub-1_ses-d0000_T1w", "sub-1_ses-d0400_T1w")
    study.bids(*(f"sub-1_ses-d{day}_trc-FDG_pet" for day in ("0100", "0300", "0390", "0900")))
    cohort = study.build()
    pets = [scan for scan in cohort.scans if scan.modality == "fdg"]
    assert [scan.t1 for scan in pets] == ["sub-1_ses-d0000", "sub-1_ses-d0400", "sub-1_ses-d0400", None]
    assert [scan.route for scan in pets] == ["t1", "t1", "t1", "pet_only"]
    assert cohort.counts["PET scans with no T1 near enough, which are measured without one"] == 1
    served = dict(zip(cohort.visits.keys, cohort.visits.scans["fdg"], strict=True))
    assert (served["sub-1", "ses-d0000"], served["sub-1", "ses-d0400"]) == ("ses-d0100", "ses-d0390")
    assert study.build(pet={"pair_within_days": 500}).scans[-1].t1 == "sub-1_ses-d0400"


def test_pairing_without_dates_needs_a_single_t1_or_a_choice(study):
    pet = "sub-1_ses-pet_trc-FDG_pet"
    study.bids("sub-1_ses-a_T1w", pet)
    assert (study.scans()[pet].t1, study.scans()[pet].status) == ("sub-1_ses-a", None)
    assert "unknown interval" in study.scans()[pet].reason
    study.bids("sub-1_ses-b_T1w")
    assert study.scans()[pet].route == "pet_only"
    assert study.scans(overrides={"sub-1_ses-pet": {"fdg": {"t1_session": "b"}}})[pet].t1 == "sub-1_ses-b"
    assert study.scans(overrides={"sub-1_ses-b": {"exclude": True}})[pet].t1 == "sub-1_ses-a"
    study.write(
        "bids/sub-1/sub-1_sessions.tsv", "session_id\tacq_time\nses-a\t2010-01-01\nses-b\t2012-01-01\n"
    )
    study.write(
        "bids/sub-1/ses-pet/sub-1_ses-pet_scans.tsv",
        f"filename\tacq_time\npet/{pet}.nii.gz\t2011-12-01T10:00:00\n",
    )
    assert (study.scans()[pet].t1, study.scans()[pet].reason) == ("sub-1_ses-b", "")


def test_one_kind_of_reconstruction_serves_the_whole_cohort(study):
    kinds = {1: ("coregavg", "coregiso8", "nacstat"), 2: ("coregavg", "coregiso8")}
    study.bids(
        *(f"sub-{n}_T1w" for n in (1, 2, 3)),
        *(f"sub-{n}_trc-FDG_rec-{rec}_pet" for n in kinds for rec in kinds[n]),
    )

    def chosen(**config):
        return [stem.split("_")[2] for stem in study.used(**config) if "rec" in stem]

    assert chosen() == ["rec-coregiso8"] * 2
    assert chosen(pet={"rec": ["other", "coregavg"]}) == ["rec-coregavg"] * 2
    study.bids("sub-3_trc-FDG_rec-coregavg_pet")
    assert chosen() == ["rec-coregavg"] * 3
    assert chosen(pet={"rec": "coregiso8"}) == ["rec-coregiso8"] * 2
    assert study.build(pet={"rec": "coregiso8"}).counts == {
        "Sessions whose fdg is left out for lack of rec-coregiso8": 1
    }
    assert "They have: coregavg, coregiso8" in study.refusal(pet={"rec": "iso"})


def test_one_amyloid_tracer_can_be_picked(study):
    study.bids("sub-1_T1w", "sub-1_trc-PIB_pet", "sub-1_trc-AV45_pet", "sub-2_T1w", "sub-2_trc-PIB_pet")
    assert study.column("amyloid_tracer") == {"1": "pib", "2": "pib"}
    assert study.column("amyloid_tracer", pet={"amyloid_tracer": "AV45"}) == {"1": "florbetapir", "2": None}


def test_scanners_are_smoothed_to_one_resolution(study):
    study.bids(*(f"sub-{n}_T1w" for n in (1, 2, 3)), "sub-2_trc-FDG_pet", "sub-3_trc-FDG_rec-coregiso8_pet")
    study.bids(PET, ManufacturersModelName="HR+")
    study.write("bids/participants.tsv", "participant_id\tsite\nsub-1\tA\nsub-2\tB\nsub-3\tB\n")
    pet = {"target_fwhm": 10, "scanner_fwhm": {"hr+": 6, "B": 10}}
    assert [scan.smoothing_fwhm for scan in study.build(pet=pet).scans if scan.tracer] == [8, 0, 6]
    assert {scan.smoothing_fwhm for scan in study.build().scans} == {0}
    assert "unknown for sub-1, sub-2" in study.refusal(pet={"target_fwhm": 8})
    assert "cannot sharpen sub-3" in study.refusal(pet={"target_fwhm": 7, "scanner_fwhm": 6})


def test_a_scans_table_records_each_tracer(study):
    study.write(
        "scans.csv",
        "id,t1,amyloid,tracer\n1,t.nii,a.nii,PiB\n2,t.nii,b_AV45.nii,\n3,t.nii,c.nii,\n4,t.nii,d.nii,\n",
    )
    study.write("d.json", '{"TracerName": "AV1451"}')
    assert study.column("amyloid_tracer", scans="scans.csv") == {
        "1": "pib",
        "2": "florbetapir",
        "3": "unknown",
        "4": None,
    }
