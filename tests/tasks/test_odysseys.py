"""Lists of tasks in Odysseys' format, with the fields that the makers of ego-browser add to it."""

import json
from collections import Counter

import pytest

from bimode.tasks import SetupError, SuiteError
from bimode.tasks.suites import load_suite, unmet_needs

LOGIN = json.dumps({"cookies": [], "origins": []})


def entry(name, **changes):
    rubrics = {"R1": {"requirement": "A kettle is found.", "verification": "It is on screen."}}
    fields = {"task_id": name, "confirmed_task": "Find a kettle.", "level": name, "rubrics": rubrics}
    fields |= {"website": f"https://{name}.example", **changes}
    return {key: value for key, value in fields.items() if value is not None}


def task_list(folder, **changes):
    """Write a list of two tasks, of which the second has the changes."""
    path = folder / "list.json"
    path.write_text(json.dumps([entry("easy"), entry("hard", **changes)]))
    return str(path)


def hard_task(folder, **changes):
    (task,) = load_suite(task_list(folder, **changes), "Hard")
    return task


def test_tasks_are_filtered_by_level_and_start_at_their_own_site(tmp_path):
    with hard_task(tmp_path).setup(None) as instance:
        assert "https://hard.example" in instance.prompt
        assert [rubric.requirement for rubric in instance.rubrics] == ["A kettle is found."]


def test_mistakes_name_the_place(tmp_path):
    with pytest.raises(SuiteError, match="Choose from easy, hard"):
        load_suite(task_list(tmp_path), "medium")
    with pytest.raises(SuiteError, match="have levels"):
        load_suite("core", "easy")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rubrics": {}}, "task 2, rubrics"),
        ({"atachments": ["a.pdf"]}, "task 2, atachments: unknown key. Did you mean attachments"),
        ({"rubrics": {"R1": {"requirement": "Any.", "weight": 3}}}, "R1, weight: unknown key"),
        ({"is_search_only": True}, "task 2, is_search_only"),
        ({"local_site": "shop"}, "exactly one of website and local_site"),
        ({"website": None}, "exactly one of website and local_site"),
        ({"attachments": ["../secret.txt"]}, "not a path"),
        ({"attachments": ["/etc/hostname"]}, "not a path"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused(tmp_path, changes, message):
    with pytest.raises(SuiteError, match=message):
        load_suite(task_list(tmp_path, **changes))


def test_remarks_reach_neither_the_agent_nor_the_fingerprint(tmp_path):
    rubric = entry("hard")["rubrics"]["R1"] | {"validation_note": "It costs 12.", "llm_verified": True}
    remarks = {"note": "It costs 12.", "site_count": 1, "is_search_only": False, "requires_login": False}
    task = hard_task(tmp_path, rubrics={"R1": rubric}, **remarks)
    with task.setup(None) as instance:
        assert "12" not in f"{instance.prompt} {instance.rubrics}"
    # Stored runs have this value, and can be resumed only while it is the same.
    assert task.fingerprint() == "3246004159024d30"


def test_an_attachment_is_given_to_the_agent_and_is_part_of_the_fingerprint(tmp_path):
    task = hard_task(tmp_path, attachments=["my cv.pdf"])
    assert "attachments/my cv.pdf" in unmet_needs([task])["hard"]
    (tmp_path / "attachments").mkdir()
    (tmp_path / "attachments/my cv.pdf").write_bytes(b"one")
    with task.setup(None) as instance:
        assert instance.files == {"my cv.pdf": b"one"} and "my cv.pdf" in instance.prompt
    (tmp_path / "attachments/my cv.pdf").write_bytes(b"two")
    assert task.fingerprint() != instance.data_hash


def test_an_attachment_that_is_a_link_is_not_given(tmp_path):
    (tmp_path / "attachments").mkdir()
    (tmp_path / "private").write_text("secret")
    (tmp_path / "attachments/cv.pdf").symlink_to(tmp_path / "private")
    with pytest.raises(SetupError, match="not a link"):
        hard_task(tmp_path, attachments=["cv.pdf"]).setup(None)


def test_a_login_goes_only_to_the_task_that_requires_it(tmp_path):
    easy, hard = load_suite(task_list(tmp_path, requires_login=True, login_platforms=["Shop", "Bank"]))
    assert unmet_needs([easy, hard]) == {
        "hard": "a login to Shop and Bank, saved as logins/hard.json beside the list"
    }
    (tmp_path / "logins").mkdir()
    for name in ("easy", "hard"):
        (tmp_path / f"logins/{name}.json").write_text(LOGIN)
    with easy.setup(None) as anonymous, hard.setup(None) as logged_in:
        assert (anonymous.storage_state, logged_in.storage_state) == (None, tmp_path / "logins/hard.json")
    (tmp_path / "logins/hard.json").write_text("{}")
    with pytest.raises(SetupError, match="neither cookies nor origins"):
        hard.setup(None)


@pytest.mark.parametrize("origin", ["", "3000", "http://[broken"])
def test_a_local_site_needs_its_servers_origin(tmp_path, monkeypatch, origin):
    monkeypatch.setenv("BENCHMARK_SITES_ORIGIN", origin)
    assert (
        "BENCHMARK_SITES_ORIGIN" in unmet_needs([hard_task(tmp_path, website=None, local_site="a")])["hard"]
    )


def test_a_local_site_is_the_same_task_on_any_port(tmp_path, monkeypatch):
    fingerprints = set()
    for port in (3000, 4000):
        monkeypatch.setenv("BENCHMARK_SITES_ORIGIN", f"http://127.0.0.1:{port}/")
        task = hard_task(tmp_path, website=None, local_site="shop")
        with task.setup(None) as instance:
            assert instance.start_url == f"http://127.0.0.1:{port}/shop" and not task.needs_network
        fingerprints.add(task.fingerprint())
    assert len(fingerprints) == 1


def test_the_published_odysseys_file_loads_whole(outside_data):
    tasks = load_suite(str(outside_data / "odysseys.json"))
    assert Counter(task.level for task in tasks) == {"easy": 45, "medium": 46, "hard": 109}
    rubrics = 0
    for task in tasks:
        with task.setup(None) as instance:
            rubrics += len(instance.rubrics)
    assert rubrics == 1225
