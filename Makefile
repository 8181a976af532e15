# Every cargo call names the whole workspace and the release profile. Anything narrower changes the
# features of shared dependencies, and compiles wasmtime again.
CARGO_FLAGS := --locked --release --workspace
OTHER_WORKSPACES := examples-wasm tests/guests fuzz

.PHONY: build examples demo test lint test-guests bench

build: examples
	cargo build $(CARGO_FLAGS)

examples:
	scripts/build-guests examples-wasm target/wasm/rust

demo: build
	cargo build $(CARGO_FLAGS) --example demo
	@target/release/examples/demo target/release/wasmill examples-wasm/wordcount/demo.toml

test-guests:
	scripts/build-guests tests/guests target/wasm/test

test: lint build test-guests
	cargo test $(CARGO_FLAGS)
	cd examples-wasm && cargo test --locked --workspace --target-dir ../target/guests

lint:
	scripts/lint-page
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	for dir in $(OTHER_WORKSPACES); do (cd $$dir && cargo fmt --all --check && \
		cargo clippy --locked --workspace --all-targets --target-dir $(CURDIR)/target/guests -- -D warnings) || exit 1; done

# `make bench ROWS=wordcount` runs one group of rows.
bench: build
	target/release/wasmill-bench $(ROWS)
