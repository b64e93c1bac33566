"""The runtime owns Chromium with its task spaces and tabs, and executes an agent's code against them."""

VERSION = "0.1.0"
