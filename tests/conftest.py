import shutil

import pytest
from hypothesis import settings

from grader.course.folder import Course
from grader.course.init import init
from tests.support import TOY_SOURCE

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def new_course(tmp_path_factory):
    """Makes copies of one course that holds the toy chapter, with its written question worth points."""
    original = tmp_path_factory.mktemp("toy")
    list(init(original, [TOY_SOURCE], written=True))
    return lambda: Course(shutil.copytree(original, tmp_path_factory.mktemp("course"), dirs_exist_ok=True))


@pytest.fixture
def course(new_course):
    return new_course()
