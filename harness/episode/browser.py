"""Prepare an episode's browser, and read the state that the agent leaves in it.

This covers the login, the start of the browser, the brief's note on its timeout, and the check that the task
can be played in it.
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from bimode.base.hosts import Address
from bimode.modes.mode import Mode
from bimode.runtime.rules import Rules
from bimode.tasks import FinalPage, Instance, Outcome, SetupError

from ..sandbox.cdp_browser import CdpSettings
from ..sandbox.outside import Sandbox

_USE_OURS = "Have it use ours, with {cdp} in its `env` or `args`."
FIXED_CONTEXT = {"viewport": {"width": 1280, "height": 800}, "locale": "en-US", "timezone_id": "UTC"}


def brief_for(mode: Mode, instance: Instance, own_tools: bool) -> str:
    """Return the mode's brief for a task. If the task changes the timeout for elements, the brief says so."""
    prompt = instance.prompt
    if instance.element_timeout and mode.browser == "runtime":
        prompt += f"\n\nOn this site the browser waits up to {instance.element_timeout:g} s for an element."
    return mode.brief(prompt, own_tools)


def _with_element_timeout(rules: Rules, instance: Instance) -> Rules:
    seconds = instance.element_timeout
    return replace(rules, element_timeout_ms=1000 * seconds) if seconds else rules


def with_login(instance: Instance, sandbox: Sandbox) -> Instance:
    """Return the instance with its saved login copied to where the sandbox's browser can read it."""
    if instance.login_code:
        saved = _run_login_code(instance)
    elif instance.storage_state:
        try:
            saved = instance.storage_state.read_bytes()
        except OSError as error:
            raise SetupError(f"Cannot read the saved login {instance.storage_state}: {error}") from error
    else:
        return instance
    return replace(instance, storage_state=sandbox.add_read_only_file("login.json", saved))


def _run_login_code(instance: Instance) -> bytes:
    """Run the task's login code, and return the storage state.

    The code has the user's environment, so it runs in a separate browser that the agent never sees.
    """
    steps = [
        f"await page.goto({instance.start_url!r})",
        str(instance.login_code),
        "await page.settle(); await page.context.storage_state(path='login.json', indexed_db=True)",
    ]
    with Sandbox(view=None) as plain:
        plain.set_rules(
            _with_element_timeout(Rules(context={**FIXED_CONTEXT, **instance.browser_options}), instance)
        )
        plain.start_daemon()
        env = {name: value for name, value in os.environ.items() if name != "BIMODE_SPACE"} | plain.env
        try:
            for step in steps:
                plain.run_code(step, env)
        except SetupError as error:
            raise SetupError(f"The login code failed: {error}") from error
        return (plain.scratch / "login.json").read_bytes()


def start_browser(sandbox: Sandbox, mode: Mode, instance: Instance, hosts: list[Address]) -> dict[str, str]:
    """Start the mode's browser, unless the mode brings its own, and wait until it is ready.

    It can reach only `hosts` if the task is confined to one origin or the sandbox's network is isolated.
    Returns the placeholder values, such as `cdp` and `proxy`, that another maker's tool needs.
    """
    context: dict[str, Any] = {**FIXED_CONTEXT, **instance.browser_options}
    offer, bypass = {}, list(map(str, hosts))
    if instance.origin or sandbox.network.is_isolated:
        # Refusals are recorded to suggest --allow-host. That is no help for a site that is confined to one
        # origin on purpose, or for a full browser, which contacts its maker's hosts by itself.
        proxy = sandbox.network.start_proxy(
            records_refusals=not instance.origin and mode.browser == "runtime"
        )
        context["proxy"] = {"server": proxy, "bypass": ",".join(bypass)}
        offer = {"proxy": proxy, "site": bypass[0]} if bypass else {}
    login = str(instance.storage_state) if instance.storage_state else None
    if login:
        context["storage_state"] = login
    rules = Rules(str(sandbox.journal.path), mode.front_end, mode.language, mode.keep_variables, context)
    sandbox.set_rules(_with_element_timeout(rules, instance))
    if mode.browser == "runtime":
        sandbox.start_daemon()
    elif mode.browser == "cdp":
        accepts_any = bool(instance.browser_options.get("ignore_https_errors"))
        settings = CdpSettings(context.get("proxy", {}).get("server"), bypass, accepts_any, login)
        offer["cdp"] = sandbox.start_cdp_browser(settings)
    return offer


def read_outcome(sandbox: Sandbox, mode: Mode, answer: str, secrets: list[str]) -> tuple[Outcome, str | None]:
    """Stop the agent's code, and return the state that the checks need and a screenshot of the current tab.

    If the mode brings its own browser, nothing is stopped, and there are no pages and no screenshot.
    """
    if mode.browser == "own":
        return Outcome(answer, (), sandbox.copy_scratch()), None
    state = sandbox.final_state(secrets)
    outcome = Outcome(answer, state.pages, sandbox.copy_scratch(), partial(sandbox.agent_context, state))
    return outcome, state.screenshot


def _refuse(*arguments: object) -> NoReturn:
    raise SetupError(f"The task's checks read the final pages, and its browser cannot be read. {_USE_OURS}")


class _UnseenPages(tuple[FinalPage, ...]):
    """Stands in for pages that we cannot read, and raises on use.

    An empty list would unfairly fail the agent.
    """

    __iter__ = __len__ = __getitem__ = _refuse


def refuse_unplayable(mode: Mode, instance: Instance, scratch: Path | None = None) -> None:
    """Raise SetupError if the task cannot be played in the mode's browser. This spends nothing."""
    if mode.browser != "runtime" and "http_credentials" in instance.browser_options:
        raise SetupError(
            "The task needs basic authentication, which cannot be given to another maker's tool."
        )
    if mode.browser != "own":
        return
    if instance.storage_state or instance.login_code:
        raise SetupError(
            f"The task starts from a saved login, which cannot be given to its browser. {_USE_OURS}"
        )
    if instance.rubrics:
        _refuse()
    instance.check(Outcome("", _UnseenPages(), scratch, _refuse))
