"""Sorting a download into `submitted/`."""

import io
import zipfile
from zoneinfo import ZoneInfo

import pytest

from grader.course.collect import collect
from grader.errors import RlbookError
from grader.records.students import read_students
from tests.support import TOY, TOY_SOURCE, Work, graded, make_zip, run


def collected(course, tmp_path, files, **options):
    result = collect(course, TOY, make_zip(tmp_path / "download.zip", files), **options)
    paths = (path for path in (course.root / "submitted").rglob("*") if path.is_file())
    return result, {
        path.relative_to(course.root / "submitted").as_posix().replace(f"/{TOY}", ""): path.read_text()
        for path in paths
    }


def inner_zip(files):
    return make_zip(io.BytesIO(), files).getvalue()


@pytest.mark.parametrize(
    ("name", "placed"),
    [
        ("smithjo_12_34_hw_1_2_final.ipynb", "smithjo-12/hw_1_2_final.ipynb"),
        ("submissions/de_la_cruz_LATE_12_34_hw.ipynb", "de_la_cruz-12/hw.ipynb"),
        ("LATE_anon_aB3xZ_34_hw.ipynb", "anon_aB3xZ/hw.ipynb"),
        ("Jo Smith_12_assignsubmission_file_/hw.ipynb", "jo-smith-12/hw.ipynb"),
        ("Jo Smith_12_assignsubmission_file_hw.ipynb", "jo-smith-12/hw.ipynb"),
        ("Jo Smith_12_assignsubmission_file/data/hw.ipynb", "jo-smith-12/data/hw.ipynb"),
        ("HW_1_jsmith_attempt_2027-03-01-09-35-00_hw.ipynb", "jsmith/hw.ipynb"),
        ("12-34 - Jo Smith - Jones - Sep 20, 2027 935 PM - my - hw.ipynb", "jo-smith---jones-12/my - hw.ipynb"),
        ("12-34 - Jo Smith - 20 September 2027 2135/hw.ipynb", "jo-smith-12/hw.ipynb"),
        ("Zoë O'Neil.ipynb", "Zoë-ONeil/Zoë O'Neil.ipynb"),
        ("jsmith/hw.ipynb", "jsmith/hw.ipynb"),
        ("class\\jsmith\\hw.ipynb", "jsmith/hw.ipynb"),
    ],
)
def test_each_kind_of_name_is_read(course, tmp_path, name, placed):
    result, files = collected(course, tmp_path, {name: "x"})
    assert files[placed] == "x" and result.unplaced == []


def test_a_folder_does_as_well_as_a_zip(course, tmp_path):
    for name in ("class/ann.ipynb", "class/bob/hw.ipynb", "class/bob/.ipynb_checkpoints/hw.ipynb", "class/.DS_Store"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    assert collect(course, TOY, tmp_path).new == ["ann", "bob"]
    assert [path.name for path in course.path("submitted", TOY, "bob").iterdir()] == ["hw.ipynb"]


def test_the_latest_attempt_with_a_notebook_counts_and_none_is_destroyed(course, tmp_path):
    def name(time, file):
        return f"12-34 - Jo Smith - Mar 1, 2027 {time}/{file}"

    download = {
        name("1105 PM", "oops.pdf"): "third",
        name("1205 AM", "hw.ipynb"): "first",
        name("935 PM", "hw.ipynb"): "second",
        "index.html": "",
    }
    result, files = collected(course, tmp_path, download, zone=ZoneInfo("America/New_York"))
    assert files == {"jo-smith-12/hw.ipynb": "second", "jo-smith-12/timestamp.txt": "2027-03-02 02:35:00 UTC\n"}
    assert "holds no answered notebook" in result.notes[0] and result.unplaced == []
    assert collected(course, tmp_path, download, zone=ZoneInfo("America/New_York"))[0].unchanged == ["jo-smith-12"]
    kept = sorted(path.read_text() for path in course.root.glob("attempts/*/*/*/*") if path.name != "timestamp.txt")
    assert kept == ["first", "third"]


def test_an_older_download_does_not_replace_a_newer_one(course, tmp_path):
    collected(course, tmp_path, {"jo_12_900_hw.ipynb": "new"})
    result, files = collected(course, tmp_path, {"jo_12_800_hw.ipynb": "old"})
    assert files == {"jo-12/hw.ipynb": "new"} and "older" in result.notes[0]


def test_work_that_was_put_in_by_hand_is_kept_as_an_attempt(course, tmp_path):
    course.path("submitted", TOY, "ann").mkdir(parents=True)
    (course.path("submitted", TOY, "ann") / "hw.ipynb").write_text("by hand")
    assert collected(course, tmp_path, {"ann.ipynb": "new"})[0].replaced == ["ann"]
    assert (course.root / "attempts" / "ann" / TOY / "1" / "hw.ipynb").read_text() == "by hand"


def test_names_that_differ_only_in_case_or_punctuation_stay_two_students(course, tmp_path):
    _, files = collected(course, tmp_path, {"O'Neil.ipynb": "1", "ONeil.ipynb": "2", "oneil.ipynb": "3"})
    assert len({name.split("/")[0].casefold() for name in files}) == 3


def test_a_students_own_zip_is_opened_inside_their_folder_only(course, tmp_path):
    own = {
        "work/hw.ipynb": "x",
        "more.zip": inner_zip({"data.csv": "y"}),
        "../../bob/90_toy/hw.ipynb": "evil",
        f"{tmp_path}/absolute": "evil",
        "timestamp.txt": "2000-01-01 00:00:00 UTC",
        "__MACOSX/work/._hw.ipynb": "",
    }
    result, files = collected(course, tmp_path, {"ann.zip": inner_zip(own), "bob.ipynb": "b", "../up.ipynb": "evil"})
    assert {name: text for name, text in files.items() if text != "evil"} == {
        "ann/work/hw.ipynb": "x",
        "ann/data.csv": "y",
        "bob/bob.ipynb": "b",
    }
    assert len(result.unplaced) == 4 and "evil" not in files.values() and not (tmp_path / "absolute").exists()


def test_an_archive_past_the_size_limit_costs_only_its_student(course, tmp_path):
    course.config.Rlbook.folder_mb = 1
    result, files = collected(course, tmp_path, {"ann.zip": inner_zip({"zeros": bytes(3 * 2**20)}), "bob.ipynb": "b"})
    assert sorted(files) == ["ann/too large to collect.txt", "bob/bob.ipynb"] and "more than 1 MB" in result.unplaced[0]


@pytest.mark.parametrize(
    ("content", "cause"), [(b"PK\x03\x04 cut off", "whole zip"), (inner_zip({"a.txt": ""}), "No file")]
)
def test_a_download_that_is_no_use_says_why(course, tmp_path, content, cause):
    (tmp_path / "download.zip").write_bytes(content)
    with pytest.raises(RlbookError, match=cause):
        collect(course, TOY, tmp_path / "download.zip")


def test_a_roster_gives_ids_and_names_and_lists_those_who_handed_nothing_in(course, tmp_path):
    roster = tmp_path / "roster.csv"
    roster.write_text("Username,First name,Last name\njs1,Jo,Smith\nwl1,Wei,Li\nwl2,Wei,Li\nzz,Zed,Zee\n")
    result, _ = collected(course, tmp_path, {"smithjo_12_1_hw.ipynb": "", "liwei_13_2_hw.ipynb": ""}, roster=roster)
    assert result.new == ["js1", "liwei-13"] and "liwei-13 fits no row of the roster, or several" in result.notes[0]
    with course.gradebook() as gradebook:
        students = read_students(gradebook)
    assert (students["js1"].name, students["js1"].lms_user_id, students["zz"].name) == ("Jo Smith", "12", "Zed Zee")


def test_a_roster_from_init_serves_every_collect(course, tmp_path):
    (tmp_path / "roster.csv").write_text('Student,ID,SIS Login ID,Section\n"Smith, Jo",12,js1,A\n')
    assert (
        "roster: 1"
        in run("rlbook", "init", ".", TOY_SOURCE, "--roster", tmp_path / "roster.csv", cwd=course.root).stdout
    )
    assert collected(course, tmp_path, {"smith-jonesjo_12_1_hw.ipynb": ""})[0].new == ["js1"]


def test_a_blank_or_damaged_second_attempt_does_not_displace_a_finished_one(course, tmp_path):
    attempts = [Work(course, "").text(), Work(course, "", answers={}).text(), '{"cells": [']
    result, files = collected(
        course, tmp_path, {f"HW_jo_attempt_2027-03-0{n + 1}-09-00-00_hw.ipynb": a for n, a in enumerate(attempts)}
    )
    assert files["jo/hw.ipynb"] == attempts[0] and sum("no answered notebook" in note for note in result.notes) == 2


def test_of_a_students_notebooks_the_one_saved_last_is_graded_and_an_environment_is_left_out(course, tmp_path):
    own = {
        zipfile.ZipInfo("mine.ipynb", (2027, 3, 1, 9, 0, 0)): Work(course, "").text(),
        zipfile.ZipInfo("old backup.ipynb", (2027, 2, 1, 9, 0, 0)): Work(course, "").type(coin="").text(),
        "rlenv/pyvenv.cfg": "",
        "rlenv/lib/example.ipynb": "",
    }
    assert len(collected(course, tmp_path, {"ann.zip": inner_zip(own)})[1]) == 2
    assert graded(course)["ann"].score == 7


def test_work_that_is_emailed_later_replaces_what_the_lms_had(course, tmp_path):
    collected(course, tmp_path, {"jo_12_900_hw.ipynb": "first"})
    result, files = collected(course, tmp_path, {"jo-12.ipynb": "emailed"})
    assert result.replaced == ["jo-12"] and list(files.values()) == ["emailed"]
    assert list(collected(course, tmp_path, {"jo_12_900_hw.ipynb": "first"})[1].values()) == ["emailed"]
