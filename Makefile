PYTHON ?= python3
BIN := .venv/bin
PACKAGES := base runtime modes tasks harness
PIP := $(BIN)/python -m pip --disable-pip-version-check install -qq --constraint constraints.txt
# Tests also wait for timers and pages, so it takes three at once to keep two cores busy. They start hundreds of
# processes, which would each compile bimode again if bytecode could not be written.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadfile
NPM := @playwright/mcp@0.0.86 @playwright/cli@0.1.22 agent-browser@0.41.2 \
  @anthropic-ai/claude-code@2.1.358 @google/gemini-cli@0.72.0 @mariozechner/pi-coding-agent@0.73.1 opencode-ai@1.19.5 \
  esbuild@0.28.2 react@19.3.1 react-dom@19.3.1 ag-grid-community@36.3.0 tabulator-tables@6.7.1 monaco-editor@0.58.0 \
  codemirror@6.0.2 ace-builds@1.45.2 quill@2.0.3 react-select@5.10.2 radix-ui@1.10.1 antd@6.7.5 react-dropzone@20.2.3 \
  @mui/material@9.6.0 @emotion/react@11.14.0 @emotion/styled@11.14.1
# A strict editable install, which mypy can follow, links file by file. So it is redone when the list changes.
FILES := $(shell find $(PACKAGES) -type f ! -name '*.pyc' | sort | cksum | cut -d' ' -f1)

.PHONY: bench article test quick lint speed soak results setup chromium bubblewrap

bench: setup
	$(BIN)/bimode run

# Codex's timers do not wait for a slow machine, so these are replayed two at a time, as they were recorded.
article: extra-codex extra-mcp extra-wagtail
	$(BIN)/bimode run --from tasks/recordings/codex/core --jobs 2
	$(BIN)/bimode run --from tasks/recordings/codex/wagtail --jobs 2

test: lint chromium bubblewrap .venv/npm .venv/harbor
	$(PYTEST)

# With no Chromium to find, a test that needs one and is not marked `slow` fails here.
quick: lint chromium .venv/harbor
	BIMODE_CHROMIUM=none $(PYTEST) -m 'not slow' --quiet
	$(BIN)/pytest --quiet tests/harness/agents/test_reference.py -k mortgage

lint: .venv/dev .venv/linked-$(FILES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict $(PACKAGES)
	$(BIN)/lint-imports

# WEBARENA names a checkout of WebArena-Infinity, whose applications the size of snapshots is measured on.
speed: .venv/dev setup bubblewrap
	$(BIN)/python -m tests.benchmarks.speed
	$(BIN)/python -m tests.benchmarks.sandbox
	$(BIN)/python -m tests.benchmarks.proxy
	$(BIN)/python -m tests.benchmarks.long_runs
	$(BIN)/python -m tests.benchmarks.reading --webarena '$(WEBARENA)'

soak: .venv/dev setup
	$(BIN)/python -m tests.benchmarks.soak

results: setup
	for run in codex/core codex/wagtail core stateful wagtail; do \
	  $(BIN)/bimode report tasks/recordings/$$run --out results/study/$$run || exit; done
	$(BIN)/bimode report tasks/recordings/codex/core --baseline heredoc-js --out results/study/codex/core-against-heredoc

# Adds an extra to .venv: `make extra-llm`.
extra-%: setup
	$(PIP) --editable '.[$*]' --config-settings editable_mode=strict

setup: .venv/linked-$(FILES) chromium

.venv/base: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bimode needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip
	$(PIP) --editable . --config-settings editable_mode=strict
	@rm -f .venv/linked-* && touch $@ .venv/linked-$(FILES)

.venv/dev: .venv/base
	$(PIP) --editable '.[dev]' --config-settings editable_mode=strict
	@touch $@

# Other makers' browser tools, agents and widgets, for their tests. Without npm those tests are skipped.
# Only two install scripts are run, and each links its package's own binary into place.
.venv/npm: Makefile | .venv/base
	@if command -v npm >/dev/null; then \
	  npm install --silent --ignore-scripts --no-save --prefix $@ $(NPM) && chmod +x $@/node_modules/agent-browser/bin/* && \
	  node $@/node_modules/@anthropic-ai/claude-code/install.cjs && node $@/node_modules/opencode-ai/postinstall.mjs; \
	  fi && mkdir -p $@ && touch $@

# Harbor's validator of exported trajectories. It needs only pydantic, and none of Python 3.12's features.
.venv/harbor: constraints.txt | .venv/base
	@rm -rf $@
	$(PIP) --no-deps --ignore-requires-python --target $@ harbor

.venv/linked-$(FILES): | .venv/base
	@test -f $@ || $(PIP) --no-deps --editable . --config-settings editable_mode=strict
	@rm -f .venv/linked-* && touch $@

chromium: .venv/linked-$(FILES)
	@sh scripts/get-chromium.sh $(BIN)/python

bubblewrap:
	@sh scripts/get-bubblewrap.sh
