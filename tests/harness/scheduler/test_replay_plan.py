"""A replay says whether the recorded outcomes came about again."""

import pytest

pytestmark = pytest.mark.slow


def test_a_replay_reproduces_a_run_and_fails_when_the_site_has_changed(study):
    study.run("scripted.toml", "--out", "run", "--arms", "heredoc")

    said = study.run("--from", "run", "--out", "twice", "--repeats", 2, "--seeds", "1-3")
    assert "Reproduced 2 of 2 recorded outcomes." in said
    assert "not recorded, so left out:\n  heredoc, seeds 2-3: title" in said
    assert [(key.repeat, each.agent) for key, each in study.episodes("twice").items()] == [
        (1, "replay"),
        (2, "replay"),
    ]

    (study.folder / "suite/site/index.html").write_text("<title>Other</title>")
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text().replace('answer = "Tiny"', 'answer = "Other"'))
    said = study.run("--from", "run", "--out", "changed", status=1)
    assert "Reproduced 0 of 1" in said and "title seed 1 heredoc: recorded passed, now failed" in said
    assert "recorded: Tiny\n    replayed: Other" in said
