"""A product's instructions and environment, with a stand-in for the product."""

import os
from pathlib import Path

import pytest

from bimode.modes.products import PRODUCTS, ProductMode
from bimode.modes.tools.tool import MissingProgram

BASE = {"BIMODE_CHROMIUM": "/opt/chromium", "PATH": os.defpath}


def test_a_missing_product_gives_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingProgram, match="npm install -g @playwright/cli"):
        PRODUCTS["playwright-cli"].require()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_instructions_come_from_the_installed_package_and_stay_text(monkeypatch, tmp_path, encoding):
    (tmp_path / "package" / "bin").mkdir(parents=True)
    (tmp_path / "package" / "package.json").write_text("{}")
    (tmp_path / "package" / "SKILL.md").write_bytes("Café\r\n{{ 6 * 7 }}\r\n".encode(encoding))
    (tmp_path / "package" / "bin" / "tool.js").touch(0o755)
    (tmp_path / "tool").symlink_to("package/bin/tool.js")
    monkeypatch.setenv("PATH", str(tmp_path))
    brief = ProductMode(executable="tool", manual="SKILL.md").brief("The task.")
    assert brief.endswith("Café\n{{ 6 * 7 }}\n") and "bimode-browser" not in brief


def test_a_product_gets_the_proxy_only_on_a_local_site_and_never_checks_for_updates():
    product = ProductMode(executable="sh", manual="", env={"PROXY": "{proxy}", "CHROME": "{chromium}"})
    with product.open(Path(), BASE, {"proxy": "http://127.0.0.1:1", "site": "127.0.0.1:2"}) as session:
        assert (session.env["PROXY"], session.env["CHROME"]) == ("http://127.0.0.1:1", "/opt/chromium")
    with product.open(Path(), BASE, {}) as session:
        assert "PROXY" not in session.env
    with PRODUCTS["agent-browser"].open(Path(), BASE, {}) as session:
        assert session.env["AGENT_BROWSER_NO_VERSION_CHECK"] == session.env["NO_UPDATE_NOTIFIER"] == "1"
