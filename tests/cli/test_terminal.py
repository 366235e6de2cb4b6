"""What `neurofuse run` prints."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from blank_scans import write_blank
from running import printed_by

from neurofuse.cli import main
from neurofuse.files import read_tsv
from neurofuse.planning.launch import config_files, snakemake_arguments
from neurofuse.planning.progress import Display, Pace, PlannedJob, duration
from neurofuse.planning.project import ROOT

RUN = [sys.executable, "-c", "import neurofuse.cli; raise SystemExit(neurofuse.cli.main())", "run", "-c2"]
ANALYSIS = """
participants: people.tsv
tables: {csf: csf.tsv}
analyses:
  ad: {label: group, positive: AD, negative: CN, modalities: csf, methods: svm, protocol: {repeats: 1}}
"""


def write_tables(folder):
    ids, ill = [f"sub-{n}" for n in range(40)], np.arange(40) % 2
    tau = np.random.default_rng(0).normal(size=40) + ill
    tables = {"people": {"group": np.where(ill, "AD", "CN")}, "csf": {"tau": tau}}
    for name, columns in tables.items():
        pd.DataFrame({"participant_id": ids, **columns}).to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    (folder / "config.yaml").write_text(ANALYSIS)


def test_on_a_terminal_one_bar_gives_way_to_the_main_result(tmp_path):
    write_tables(tmp_path)
    ours, theirs = pty.openpty()
    terminal = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*RUN, "analyses"], cwd=tmp_path, stdout=theirs, stderr=theirs, env=terminal
    ) as run:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal ends
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    row = read_tsv(tmp_path / "results/analyses/ad/metrics.tsv").iloc[0]
    result = (
        f"Analysis ad: AUC {row.auc:.2f} (95% CI {row.auc_low:.2f} to {row.auc_high:.2f}) with svm, in 40"
    )
    assert run.returncode == 0
    assert "━" in shown.decode()
    assert result in shown.decode().rpartition("━")[2]
    assert shown.count(b"\n") < 15

    logs = list(tmp_path.glob("results/logs/runs/*"))
    assert "rule select_features" in logs[0].read_text()
    again = printed_by([*RUN, "analyses"], tmp_path)
    assert "Nothing to be done" in again
    assert result in again
    assert list(tmp_path.glob("results/logs/runs/*")) == logs
    assert not (tmp_path / ".snakemake").exists()


def test_off_a_terminal_many_problems_take_few_lines(tmp_path):
    for number in range(8):
        write_blank(tmp_path / f"{number}.nii", shape=(16, 16, 16 + number))
    (tmp_path / "scans.tsv").write_text("participant_id\tt1\n" + "".join(f"{n}\t{n}.nii\n" for n in range(8)))
    arguments = ["features", "--config", "scans=scans.tsv"]
    assert len(printed_by([*RUN, "--dry-run", *arguments], tmp_path).splitlines()) < 30
    during, _, closing = printed_by([*RUN, *arguments], tmp_path, fails=True).partition("Scans: 8 failed")
    assert during.count("t1 failed") == 6
    assert "Further problems" in during
    assert "and 5 more" in closing
    assert len((during + closing).splitlines()) < 25


def test_help_is_one_screen(capsys):
    assert main(["run", "--help"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80


def test_a_mistyped_option_is_one_line(tmp_path):
    assert printed_by([*RUN, "--coers"], tmp_path, fails=True) == "Error: unrecognized arguments: --coers\n"


@pytest.mark.parametrize("name", ["jie2015", "jie2015.yaml", "config/studies/jie2015.yaml"])
def test_a_preset_is_found_from_any_folder_unless_the_user_has_such_a_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    preset = ROOT / "config/studies/jie2015.yaml"
    assert config_files([Path(name)]) == [preset]
    assert snakemake_arguments(["--configfile", name, "--config", "bids=demo"])[-3:] == [
        str(preset),
        "--config",
        "bids=demo",
    ]
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("{}")
    assert config_files([Path(name)]) == [Path(name)]


def test_a_missing_config_of_the_users_is_not_replaced_by_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert config_files([Path("config.yaml")]) == [Path("config.yaml")]


def test_the_marks_go_with_config_yaml_even_if_it_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = ["config.yaml", "review.yaml", "review-new.yaml"]
    for name in (*names, "other.yaml"):
        Path(name).touch()
    for arguments in ([], ["--configfile", "config.yaml"]):
        assert snakemake_arguments(arguments)[-4:] == ["--configfile", *names]
    assert config_files([Path("other.yaml")]) == [Path("other.yaml")]
    assert "Not using the marks in review.yaml" in capsys.readouterr().err


def test_ctrl_c_is_not_blamed_on_a_step_and_the_log_has_every_note(tmp_path, capfd):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with Display() as display:
        display.open(tmp_path / "run.log")
        display.begin({1: PlannedJob("assemble", {}, 1, Path(), Path())}, list("abcd"))
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        display.job_crashed(1)
        display.conclude("The end.")
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    notes, ending = [f"Note: {each}" for each in "abcd"], ["Stopped by Ctrl-C.", "The end."]
    shown = capfd.readouterr().err.splitlines()
    assert (shown[:3], shown[5:]) == (notes[:3], ending)
    assert (tmp_path / "run.log").read_text().splitlines() == notes + ending


def test_the_share_done_weighs_each_rule_by_its_time():
    minutes = {"quick": 1, "slow": 1, "unseen": 3}
    pace = Pace(PlannedJob(rule, {}, asked, Path(), Path()) for rule, asked in minutes.items() for _ in "ab")
    assert pace.share == 0
    pace.add("quick", 1)
    pace.add("slow", 9)
    assert pace.share == pytest.approx(10 / (2 * 1 + 2 * 9 + 2 * 15))
    assert [duration(seconds) for seconds in (1, 42, 600, 9000)] == ["5 s", "40 s", "10 min", "2.5 h"]
