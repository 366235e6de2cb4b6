from pathlib import Path

import pytest
from blank_scans import write_blank

from neurofuse.cli import main
from neurofuse.planning.launch import snakemake_arguments
from neurofuse.planning.project import ROOT

CONFIG = """
participants: people.csv
tables: {csf: csf.csv}
analyses:
  ad: {label: diagnosis, positive: [%s], negative: [no], modalities: [csf], methods: [svm]}
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_study(positive="AD", first_value="1"):
    labels = ["AD", "ad", "No", "NO", "MCI"] * 6
    Path("people.csv").write_text(
        "id,diagnosis\n" + "".join(f"{n:03},{label}\n" for n, label in enumerate(labels))
    )
    Path("csf.csv").write_text(
        f"id,tau\n999,{first_value}\n" + "".join(f"{n:03},{n}\n" for n in range(1, 30))
    )
    Path("config.yaml").write_text(CONFIG % positive)


def test_init_writes_a_config_and_never_replaces_one(capsys):
    assert main(["init"]) == 0
    assert main(["check"]) == 0
    assert "No inputs are named" in capsys.readouterr().out
    Path("config.yaml").write_text("bids: mine")
    assert main(["init"]) == 1
    assert Path("config.yaml").read_text() == "bids: mine"


def test_check_counts_groups_and_modalities_and_writes_nothing(capsys):
    write_study()
    assert main(["check"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {
        "diagnosis people csf",
        "AD 12 11",
        "No 12 12",
        "MCI 6 6",
        "Analysis ad",
        "Classes: AD 11, NO 12",
    } <= set(lines)
    assert "Note: Ids in csf that match nobody, left out: 1 (999)." in lines
    assert sorted(path.name for path in Path().iterdir()) == ["config.yaml", "csf.csv", "people.csv"]


def test_check_lists_faults_of_tables_and_labels_together(capsys):
    write_study(positive="Dementia", first_value="high")
    assert main(["check", "--configfile", "config.yaml"]) == 1
    message = capsys.readouterr().err
    assert "csf.csv, row 2, column tau" in message
    assert "'Dementia'" in message
    assert "Note: Ids in csf that match nobody, left out: 1 (999)." in message
    assert len(message.splitlines()) == 5


def test_run_adds_only_what_is_not_given():
    def arguments(*given):
        command = snakemake_arguments(list(given))
        assert command[:2] == ["--snakefile", str(ROOT / "Snakefile")]
        return command[2:]

    assert arguments("-j2") == ["-j2"]
    write_study()
    assert arguments("features") == ["--cores", "all", "features", "--configfile", "config.yaml"]
    assert arguments("--configfile", "config.yaml", "-c1") == [
        "--cores",
        "all",
        "--configfile",
        "config.yaml",
        "-c1",
    ]
    assert arguments("--profile=slurm")[0] == f"--profile={ROOT / 'workflow/profiles/slurm'}"


def test_run_explains_a_faulty_config_file_itself(capsys):
    assert main(["run", "--configfile", "absent.yaml"]) == 1
    assert "absent.yaml: cannot be read" in capsys.readouterr().err


def test_adni_writes_the_scans_table(capsys):
    Path("ADNI").mkdir()
    write_blank("ADNI/ADNI_011_S_0002_S1_I7.nii")
    Path("c.csv").write_text(
        "Image Data ID,Subject,Modality,Description,Acq Date\nI7,011_S_0002,MRI,MPRAGE,1/2/2006\n"
    )
    assert main(["adni", "ADNI", "c.csv"]) == 0
    assert main(["check", "--config", "scans=scans.tsv"]) == 0
    assert "t1: 1 of 1 scans selected" in capsys.readouterr().out
    assert "ses-20060102" in Path("scans.tsv").read_text()


def test_check_says_that_a_scan_was_excluded_by_hand(capsys):
    write_blank("a.nii")
    write_blank("b.nii")
    Path("scans.tsv").write_text("participant_id\tt1\n1\ta.nii\n2\tb.nii\n")
    Path("config.yaml").write_text("scans: scans.tsv")
    Path("review.yaml").write_text("overrides: {sub-2: {t1: {exclude: true}}}")
    assert main(["check"]) == 0
    assert "1 of 2 scans selected\n  excluded: sub-2: excluded by hand" in capsys.readouterr().out


@pytest.mark.parametrize("content", [None, "not an image"])
def test_check_refuses_a_cohort_with_no_usable_scan(capsys, content):
    if content:
        Path("scan.nii").write_text(content)
    Path("scans.tsv").write_text("participant_id\tt1\n1\tscan.nii\n")
    assert main(["check", "--config", "scans=scans.tsv"]) == 1
    assert "no scan can be processed" in capsys.readouterr().err


def test_check_refuses_a_table_past_the_methods_limits(capsys, monkeypatch):
    write_study()
    monkeypatch.setattr("neurofuse.settings.limits.MOST_SUBJECTS", 23)
    assert main(["check"]) == 0
    monkeypatch.setattr("neurofuse.settings.limits.MOST_SUBJECTS", 22)
    assert main(["check"]) == 1
    assert "Analysis ad: 23 subjects by 1 features is past the limit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("method", "folds", "status"), [("logistic", 2, 1), ("ensemble", 2, 1), ("logistic", 3, 0), ("lda", 2, 0)]
)
def test_check_refuses_folds_that_leave_one_control_to_tune_on(capsys, method, folds, status):
    write_study()
    people = "".join(f"{n:03},{'no' if n < 4 else 'AD'}\n" for n in range(1, 12))
    Path("people.csv").write_text(f"id,diagnosis\n{people}")
    Path("config.yaml").write_text(
        (CONFIG % "AD").replace("[svm]", f"{method}, protocol: {{folds: {folds}}}")
    )
    assert main(["check"]) == status
    assert (f"{method} needs 2 people (or groups) of class" in capsys.readouterr().err) == bool(status)


@pytest.mark.parametrize(("methods", "status"), [("[svm]", 1), ("[svm, imsf]", 0)])
def test_check_refuses_an_analysis_whose_every_method_lacks_people(capsys, methods, status):
    write_study()
    Path("pet.csv").write_text("id,suvr\n001,1\n002,2\n")
    config = (CONFIG % "AD").replace("csf.csv", "csf.csv, pet: pet.csv").replace("[csf]", "[csf, pet]")
    Path("config.yaml").write_text(config.replace("[svm]", methods))
    assert main(["check"]) == status
    assert ("Too few people have all the modalities" in capsys.readouterr().err) == bool(status)


def test_check_refuses_a_folder_that_a_killed_run_left_locked(capsys):
    write_study()
    Path("results/.snakemake/locks").mkdir(parents=True)
    Path("results/.snakemake/locks/0.output.lock").touch()
    assert main(["check"]) == 1
    assert "--unlock" in capsys.readouterr().err


def test_check_tries_a_preset_on_its_simulated_cohort(capsys):
    preset = ROOT / "config/studies/yu2014.yaml"
    assert main(["check", str(preset)]) == 0
    Path("more.yaml").write_text(
        "analyses: {x: {label: nothing, positive: [a], negative: [b], modalities: [gm], methods: [svm]}}"
    )
    assert main(["check", str(preset), "more.yaml"]) == 1
    assert "nothing" in capsys.readouterr().err
    assert not Path("results").exists()
