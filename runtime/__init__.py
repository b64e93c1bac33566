"""Own Chromium, task spaces and tabs, and execute code against them."""
