"""Own Chromium, task spaces and tabs, and execute code against them."""

VERSION = "0.1.0"
