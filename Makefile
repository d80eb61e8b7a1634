.PHONY: test lint demo

# The tests mostly wait on servers, so more of them run at once than there are cores.
test:
	tests/scripts/tools.sh postgres gitea promtool webhook-examples
	cargo test --locked -- --test-threads 6

lint:
	tests/scripts/tools.sh shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	.tools/bin/shellcheck .ci/run deploy/demo/run.sh tests/scripts/*.sh

demo:
	tests/scripts/tools.sh postgres gitea
	cargo build --locked
	deploy/demo/run.sh
