"""What a Ray node is sent of a suite."""

import pytest

from bimode.base.errors import UsageError
from bimode.harness.scheduler import suite_archive
from bimode.harness.scheduler.suite_archive import pack_suite, unpack_suite
from bimode.tasks.suites import load_suite
from tests.tasks.test_odysseys import LOGIN, task_list


@pytest.fixture
def suite(tmp_path):
    """A task list whose task `hard` has an attachment and a login, beside files that no task needs."""
    folder = tmp_path / "ours"
    for name in ("attachments/cv.pdf", "attachments/other.pdf", "logins/hard.json", "logins/other.json"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(LOGIN)
    return task_list(folder, attachments=["cv.pdf"], requires_login=True)


def files_sent(suite, task_names, node):
    unpack_suite(pack_suite(suite, task_names), suite, node)
    return {str(path.relative_to(node)) for path in node.rglob("*") if path.is_file()}


def test_a_task_from_a_list_can_be_set_up_on_a_node(suite, tmp_path):
    node = tmp_path / "node"
    (task,) = load_suite(unpack_suite(pack_suite(suite, ["hard"]), suite, node), "hard")
    assert task.fingerprint() == load_suite(suite, "hard")[0].fingerprint()
    with task.setup(None) as instance:
        assert (list(instance.files), instance.storage_state) == (["cv.pdf"], node / "logins/hard.json")


@pytest.mark.parametrize(
    ("task", "files"), [("easy", set()), ("hard", {"attachments/cv.pdf", "logins/hard.json"})]
)
def test_only_the_files_of_the_tasks_in_the_run_are_sent(suite, tmp_path, task, files):
    assert files_sent(suite, [task], tmp_path / "node") == {"list.json", *files}


def test_a_suite_that_is_too_large_is_refused(suite, monkeypatch):
    monkeypatch.setattr(suite_archive, "MAX_BYTES", 1000)
    with pytest.raises(UsageError, match="Choose fewer tasks"):
        pack_suite(suite, ["hard"])


def test_a_suite_file_in_a_folder_that_is_too_large_is_refused(tmp_path, monkeypatch):
    (suite := tmp_path / "suite.toml").touch()
    monkeypatch.setattr(suite_archive, "MAX_BYTES", 2000)
    assert pack_suite(str(suite), [])
    (tmp_path / "video.mp4").write_bytes(bytes(2000))
    with pytest.raises(UsageError, match="Give the suite a folder of its own"):
        pack_suite(str(suite), [])
