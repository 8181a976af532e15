# Every cargo call names the whole workspace and the release profile. Anything narrower changes the
# features of shared dependencies, and compiles wasmtime again.
CARGO_FLAGS := --locked --release --workspace
OTHER_WORKSPACES := examples-wasm tests/guests fuzz
PEERS := bench/peers bench/peers/guests
TEST_PHASES := build-tests lint examples test-guests test-rust test-simulation test-java test-examples test-install

.PHONY: binary build examples demo bench simulate test $(TEST_PHASES)
.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
# Two builds at once would both install the Wasm target, and one of them would fail.
.NOTPARALLEL:

# $(call sources,FOLDERS) lists their files, with the SDKs behind their links and no build products.
sources = $(shell find -L $(1) \( -name '.?*' -o -name node_modules -o -name __pycache__ \
	-o -name target -o -path '*/sdk/tests' -o -path '*/sdk/java/tests' -o -name '*.wasm' \) -prune -o -type f -print)
RECIPES := $(wildcard runtime/project/src/build/*.rs)
RUST_SDK := $(call sources,udf-sdk/abi udf-sdk/rust)

# $(call guest,LIST,PROJECT,MODULE) adds target/wasm/MODULE.wasm, built from PROJECT, to LIST.
define guest
$(1) += target/wasm/$(3).wasm
target/wasm/$(3).wasm: $(call sources,$(2)) $(RECIPES) | binary
	@scripts/build-guest $(2) $$@
endef
folders = $(filter-out %/target,$(patsubst %/,%,$(filter %/,$(wildcard $(1)/))))
$(foreach it,$(call folders,examples-wasm/*/*), \
	$(eval $(call guest,EXAMPLES,$(it),$(notdir $(it))/$(word 2,$(subst /, ,$(it))))))
$(foreach it,$(call folders,tests/conformance/*), \
	$(eval $(call guest,TEST_GUESTS,$(it),test/conform-$(notdir $(it)))))
$(foreach it,$(call folders,tests/guests/*), \
	$(eval $(call guest,RUST_GUESTS,$(it),test/$(notdir $(it)))))

COMMANDS := $(patsubst tests/commands/%,target/wasm/test/command-%.wasm,$(wildcard tests/commands/*))
target/wasm/test/command-%.wasm: $(call sources,tests/commands)
	@scripts/build-command $* $@

RUST_EXAMPLES := $(filter target/wasm/rust/%,$(EXAMPLES))
$(RUST_EXAMPLES): $(RUST_SDK) examples-wasm/Cargo.toml examples-wasm/Cargo.lock
$(RUST_GUESTS) target/wasm/test/conform-rust.wasm: $(RUST_SDK) $(call sources,tests/guests)

SIMULATED_GUESTS := target/wasm/test/equal-a.wasm target/wasm/test/equal-b.wasm
SIMULATOR := target/release/wasmill-simulation target/wasm/test

# Compiling OpenSSL takes minutes. This is a file, so that a plain `cargo` makes the same choice.
.cargo/config.toml:
	mkdir -p .cargo
	if pkg-config --exists openssl 2>/dev/null; then printf '[env]\nOPENSSL_NO_VENDOR = "1"\n'; fi >$@

binary: .cargo/config.toml
	cargo build $(CARGO_FLAGS)

build: binary $(RUST_EXAMPLES)

examples: $(EXAMPLES)

demo: build
	cargo build $(CARGO_FLAGS) --example demo
	@target/release/examples/demo target/release/wasmill examples-wasm/wordcount/demo.toml

test-guests: $(RUST_GUESTS) $(TEST_GUESTS) $(COMMANDS)

# $(call on_jvm,VERB): the script exits with 3, saying why, where the machine lacks Java or Maven.
on_jvm = scripts/build-flink $(1) || { [ $$? = 3 ] && [ "$$CI" != true ] && echo "skipped the Java $(1)"; }

test:
	@scripts/run-phases $(TEST_PHASES)

build-tests: .cargo/config.toml
	cargo build $(CARGO_FLAGS) --bins --tests --examples

# Most tests wait for a job, so twice as many as there are cores run side by side.
test-rust: examples test-guests
	RUST_TEST_THREADS=$$((2 * $$(getconf _NPROCESSORS_ONLN))) cargo test $(CARGO_FLAGS)

# The second run shows that a seed always gives the same account.
test-simulation: $(SIMULATED_GUESTS)
	$(SIMULATOR) --runs 3000
	test "$$($(SIMULATOR) --runs 100)" = "$$($(SIMULATOR) --runs 100)"

test-java: examples test-guests
	@$(call on_jvm,test)

test-examples:
	cd examples-wasm && cargo test --locked --workspace --target-dir ../target/guests

test-install: build
	scripts/check-install

lint: .cargo/config.toml
	scripts/lint-page
	for check in udf-sdk/*/tests/check; do $$check || exit 1; done
	scripts/build-command lint
	scripts/lint-python
	@$(call on_jvm,lint)
	bench/flink/lint
	for dir in . $(PEERS); do (cd $$dir && cargo fmt --all --check) || exit 1; done
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	for dir in $(OTHER_WORKSPACES); do (cd $$dir && cargo fmt --all --check && \
		cargo clippy --locked --workspace --all-targets --target-dir $(CURDIR)/target/guests -- -D warnings) || exit 1; done

SEED ?= 1
RUNS ?= 1000
simulate: $(SIMULATED_GUESTS)
	@$(SIMULATOR) --seed $(SEED) --runs $(RUNS)

# `make bench ROWS=wordcount` runs one group of rows.
bench: examples target/wasm/test/identity.wasm target/wasm/test/timed.wasm target/wasm/test/command-go.wasm
	target/release/wasmill-bench $(ROWS)
