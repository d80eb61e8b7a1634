.PHONY: test lint demo interop

# The tests mostly wait on servers, so more of them run at once than there are cores.
test:
	tests/scripts/tools.sh postgres gitea promtool webhook-examples github-openapi python mcp
	cargo test --locked -- --test-threads 6

lint:
	tests/scripts/tools.sh shellcheck python-linters
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	.tools/bin/shellcheck .ci/run deploy/demo/run.sh tests/scripts/*.sh
	.tools/python/bin/ruff check --no-cache --line-length 120 skills tests/scripts
	.tools/python/bin/mypy --strict --cache-dir .tools/mypy skills/*/scripts

# The MCP conformance suite, and the plugin in Claude Code.
interop:
	tests/scripts/tools.sh postgres webhook-examples github-openapi interop
	cargo test --locked --test suite -- --ignored interop::

demo:
	tests/scripts/tools.sh postgres gitea
	cargo build --locked
	deploy/demo/run.sh
