import pytest

pytest.register_assert_rewrite("tests.project")


@pytest.fixture
def project(tmp_path):
    from tests.project import Project

    project = Project(tmp_path)
    yield project
    project.close()
