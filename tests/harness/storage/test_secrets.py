"""No secret reaches a run folder, whichever way it comes to the agent."""

import base64
import io
import json

import pytest
from PIL import Image

from bimode.harness.experiment import Experiment
from bimode.harness.scheduler.schedule import Schedule
from bimode.harness.storage.redaction import Redactor, keys_in_config
from bimode.harness.storage.secrets import secrets_in_login
from tests.harness.agents.playing import Errand, acted, run_code, run_episode
from tests.programs import needs

pytestmark = pytest.mark.usefixtures("browser_on_demand")

SESSION, TOKEN = "s3ss10n", "header.payload-0123456789.signature"


def picture(data):
    return Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB")


@pytest.mark.slow
def test_a_saved_logins_cookies_and_tokens_are_redacted_and_its_settings_are_not(serve, tmp_path):
    url = serve("<p>Hello")
    cookies = [{"name": "sid", "value": SESSION}, {"name": "theme", "value": "dark"}]
    stored = [{"name": "user", "value": json.dumps({"name": "Ada Lovelace", "accessToken": TOKEN})}]
    login = {
        "cookies": [cookie | {"domain": "127.0.0.1", "path": "/"} for cookie in cookies],
        "origins": [{"origin": url.removesuffix("/index.html"), "localStorage": stored}],
    }
    (tmp_path / "login.json").write_text(json.dumps(login))
    code = f"await page.goto({url!r}); print(await page.evaluate('document.cookie + localStorage.user'))"
    task = Errand(origin=url, parts={"storage_state": tmp_path / "login.json"})
    episode = acted(lambda episode: run_code(episode, code), task=task)
    assert "sid=<secret:cookie:sid>; theme=dark" in episode.answer and "Ada Lovelace" in episode.answer
    assert SESSION not in episode.model_dump_json() and TOKEN not in episode.model_dump_json()


@pytest.mark.parametrize("saved", [b"", b"[]", b'{"cookies": [1]}', b'{"origins": [{"localStorage": 1}]}'])
def test_a_damaged_login_is_left_for_the_browser_to_refuse(saved):
    assert list(secrets_in_login(saved)) == []


def test_a_short_secret_is_redacted_as_a_word_and_filled_in_again():
    redactor, text = Redactor(secrets={"PIN": "731"}), r'pin=731& pin%3D731 "a\n731" 17310 e731'
    redacted = redactor.redact(text)
    assert redacted == r'pin=<secret:PIN>& pin%3D<secret:PIN> "a\n<secret:PIN>" 17310 e731'
    assert redactor.fill(redacted) == text


PAGE = """<body style="margin: 0"><style>* { display: block; height: 100px; width: 600px; margin: 0 }</style>
<input id=pin><p id=echo></p><input value=public><iframe srcdoc="<body style='margin: 0'><input>"></iframe>"""
TYPE = """async (page) => {
  await page.goto(URL); await page.fill("#pin", "7319");
  await page.evaluate("echo.textContent = 'PIN ' + pin.value");
  await page.frameLocator("iframe").locator("input").fill("7319") }"""


@pytest.mark.slow
@pytest.mark.parametrize("arm", ["heredoc-js", pytest.param("playwright-mcp", marks=needs("playwright-mcp"))])
def test_a_secret_in_a_field_in_text_or_in_a_frame_is_masked_in_the_screenshot(serve, arm):
    url = serve(PAGE.replace("* {", "input, p, iframe {"))
    code = TYPE.replace("URL", repr(url))

    def act(episode):
        if arm == "heredoc-js":
            return run_code(episode, f"await ({code})(page)")
        name = next(name for name in episode.tools if name.startswith("browser_run_code"))
        return episode.call(name, {"code": code}).output

    shot = picture(acted(act, arm, Errand(origin=url, parts={"secrets": {"PIN": "7319"}})).screenshot)
    is_pink = [shot.getpixel((60, y))[1] < 80 for y in (20, 160, 230, 312)]
    assert is_pink == [True, True, False, True]


@pytest.mark.slow
def test_in_a_task_with_secrets_the_model_sees_an_image_and_the_record_has_it_pixelated():
    code = "await page.set_content('<h1>7319</h1>'); await browser.show(await page.screenshot())"
    seen = []

    def act(episode):
        run_code(episode, code)
        seen.extend(episode.images.values())

    (stored,) = acted(act, task=Errand(parts={"secrets": {"PIN": "7319"}})).images
    darkest = [picture(each.data).convert("L").getextrema()[0] for each in (seen[0], stored)]
    assert darkest[0] < 20 and darkest[1] > 100 and picture(stored.data).size == (1280, 800)


@pytest.mark.slow
def test_a_passed_value_is_redacted_whatever_its_name_unless_it_is_a_short_word(monkeypatch):
    values = {"GATEWAY": "corp-7f3a91", "LOGIN": "hunter2", "MY_PASSWORD": "abc", "MODE": "fast"}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    command = "sh -c 'echo $GATEWAY $LOGIN $MY_PASSWORD $MODE'"
    episode = run_episode({"agent": "command", "command": command, "options": {"pass_env": list(values)}})
    assert episode.answer == "<key:GATEWAY> <key:LOGIN> <key:MY_PASSWORD> fast"


ARM = {
    "mcp": {
        "command": "sh",
        "args": [
            "--api-key",
            "one-1",
            "--token=two-2",
            "--max-token",
            "500",
            "https://ada:three-3@a.test/?key=four-4&q=1",
        ],
        "env": {"SERVICE_KEY": "five-5", "HEADER": "Authorization: Bearer six-6", "WORD": "there"},
    },
    "instructions": "Sort by the key: date.",
}


def test_a_key_that_is_written_in_the_settings_stays_out_of_the_manifest_and_is_known_to_its_episodes():
    player = {"agent": "command", "command": "env DB_PASSWORD='seven-7' agent --secret eight-8 --key $MINE"}
    experiment = Experiment(own_arms={"mine": ARM}, arms=["mine"], players=[player])
    config = Schedule(experiment).manifest().config
    assert config["own_arms"]["mine"]["mcp"]["args"] == [
        *("--api-key", "<key>", "--token=<key>", "--max-token", "500"),
        "https://ada:<key>@a.test/?key=<key>&q=1",
    ]
    wanted = {"SERVICE_KEY": "<key>", "HEADER": "Authorization: Bearer <key>", "WORD": "there"}
    assert config["own_arms"]["mine"]["mcp"]["env"] == wanted
    assert config["own_arms"]["mine"]["instructions"] == ARM["instructions"]
    assert config["players"][0]["command"] == "env DB_PASSWORD='<key>' agent --secret <key> --key $MINE"
    assert Redactor().redact_config(config) == config
    assert len({value for _, value in keys_in_config(experiment.model_dump(mode="json"))}) == 8


@pytest.mark.slow
def test_a_servers_key_is_redacted_from_what_it_prints():
    server = {"command": "sh", "args": ["-c", "echo bad $SERVICE_KEY >&2"], "env": {"SERVICE_KEY": "five-5"}}
    episode = acted(lambda episode: "", "mine", own_arms={"mine": {"mcp": server}})
    assert "bad <key:SERVICE_KEY>" in episode.reason


BREAKS = """
import os
from bimode.harness.scheduler import worker_process
from bimode.tasks.declared import checks

checks._holds = lambda *given: int(os.environ["PIN"])
worker_process.main()
"""


@pytest.mark.slow
def test_a_workers_exception_is_redacted_in_the_episode_and_on_the_terminal(study):
    study.env["PIN"] = "open-sesame"
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text().replace("[defaults]", '[defaults]\nsecrets = "PIN"'))
    prelude = f"from bimode.harness.scheduler import worker; worker.PROGRAM = ['-c', {BREAKS!r}]"
    said = study.start("paid.toml", "--seeds", 1, "--arms", "repl", prelude=prelude).communicate()[0]
    (episode,) = study.episodes().values()
    assert "'<secret:PIN>'" in episode.reason and "Traceback" in said and "open-sesame" not in said
