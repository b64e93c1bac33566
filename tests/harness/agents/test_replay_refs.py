"""A replay acts on the controls that the model meant, whatever their numbers are now."""

from bimode.harness.agents.replay.refs import Refs


def carried(code, *outputs):
    refs = Refs()
    for recorded, replayed in outputs:
        refs.learn(recorded, replayed)
    return refs.carry_over({"input": code, "timeout": 3})["input"]


def test_controls_with_one_name_are_told_apart_by_their_order():
    recorded = 'link "A" [e1]\nbutton "Buy" [e2]\nlink "B" [e3]\nbutton "Buy" [e4] [disabled]'
    replayed = 'link "New" [e1]\nlink "A" [e2]\nbutton "Buy" [e3]\nlink "B" [e4]\nbutton "Buy" [e5]'
    assert carried("f('e2', \"e4\", 'aria-ref=e3')", (recorded, replayed)) == "f('e3', \"e5\", 'aria-ref=e4')"


def test_a_control_that_the_replay_met_earlier_is_found():
    outputs = [("Loading", 'button "Next" [f1e40]'), ('-Loading\n+button "Next" [f1e9]', "(no change)")]
    assert carried("f('f1e9')", *outputs) == "f('f1e40')"


def test_other_text_and_controls_that_are_gone_are_left_alone():
    outputs = ('button "A" [e1]\nbutton "Gone" [e2]', 'button "A" [e7]')
    assert carried("e1 = 1e1; f('e2', 'e10', 'e1x')", outputs) == "e1 = 1e1; f('e2', 'e10', 'e1x')"


def test_a_commands_bare_ref_is_carried_over():
    outputs = ('button "A" [f1e3]', 'button "A" [e1]')
    assert carried("bimode-browser click --double f1e3", outputs) == "bimode-browser click --double e1"


def test_a_control_that_an_older_snapshot_worded_otherwise_is_found_by_its_place():
    recorded = 'link [e3]\n h2 "Lamp"\ngeneric "More" [e7]\nbutton "Keep" [e9]'
    replayed = 'link "Lamp" [e1]\nsummary "More" [e2]\nbutton "Delete" [e3]'
    assert carried("f('e3', 'e7', 'e9')", (recorded, replayed)) == "f('e1', 'e2', 'e9')"


def test_controls_that_share_their_role_in_a_snapshot_are_carried_over():
    recorded = 'clickable [e1]: Inbox\nclickable [e2]: Sent\nbutton "☆" [e3]\nbutton "✕" [e4] [transparent]'
    replayed = 'clickable [e5]: Inbox\n [e6]: Sent\nbuttons [transparent] "☆" [e7] "✕" [e8]'
    assert carried("f('e2', 'e4')", (recorded, replayed)) == "f('e6', 'e8')"


def test_the_refs_of_playwrights_own_server_are_carried_over():
    refs, page = Refs(), '  - radio "Yes" [checked] [ref=f2e{}]\n  - textbox "Name" [ref=f2e{}] [cursor=text]'
    refs.learn(page.format(21, 24), page.format(16, 21))
    recorded = {"target": "f2e21", "fields": [{"target": "f2e24", "value": "Ada"}], "slowly": True}
    assert refs.carry_over(recorded) == recorded | {
        "target": "f2e16",
        "fields": [{"target": "f2e21", "value": "Ada"}],
    }
