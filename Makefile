# Every target sets up what it needs. Further options for relbox go in ARGS, as in ARGS="--seed 0 1 2".
PYTHON ?= python3
HARNESS ?= container
VENV := .venv
RELBOX := $(VENV)/bin/relbox
# Without cached bytecode every command starts several times more slowly.
unexport PYTHONDONTWRITEBYTECODE

option = $(if $(2),--$(1) $(2))
required = $(or $($(1)),$(error Give $(1), as in: make $@ $(2)))
RESULTS_OPTION = $(call option,results,$(RESULTS))

.PHONY: bench list leaderboard report publish reproduce install test test-harness test-methods lint perf gpu locks check-locks proto reference boards

bench: $(VENV)/installed
	@$(RELBOX) bench $(call required,METHOD,METHOD=lightgbm) --harness $(HARNESS) $(call option,suite,$(SUITE)) \
		$(call option,task,$(TASK)) $(call option,profile,$(PROFILE)) $(call option,trials,$(TRIALS)) \
		$(call option,seed,$(SEED)) $(call option,runtime,$(RUNTIME)) $(call option,gpus,$(GPUS)) $(RESULTS_OPTION) $(ARGS)

list: $(VENV)/installed
	@$(RELBOX) list

leaderboard: $(VENV)/installed
	@$(RELBOX) leaderboard $(RESULTS_OPTION) $(ARGS)

report: $(VENV)/installed
	@$(RELBOX) report --out $(or $(OUT),report) $(RESULTS_OPTION) $(ARGS)

publish: $(VENV)/installed
	@$(RELBOX) publish $(call required,METHOD,METHOD=my-method) $(call required,REPOSITORY,REPOSITORY=host/name) $(ARGS)

reproduce: $(VENV)/installed
	@$(RELBOX) reproduce $(call required,RUN_ID,RUN_ID=...) $(RESULTS_OPTION) $(ARGS)

install: $(VENV)/installed

test: $(VENV)/installed-dev
	$(MAKE) --no-print-directory --jobs 2 lint test-methods
	$(MAKE) --no-print-directory test-harness

lint: $(VENV)/installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/lint-imports
	$(VENV)/bin/mypy

test-harness: $(VENV)/installed-dev
	$(VENV)/bin/pytest -q -rs --numprocesses 2 --dist loadfile --ignore tests/methods tests $(ARGS)

# The tests in tests/methods/FOLDER run in the locked environment of methods/FOLDER: `make test-method-FOLDER`.
# Those of a shared library run with the first method that uses the library.
first_user = $(firstword $(shell grep -l '"$(notdir $(1))"' $(sort $(wildcard methods/*/method.toml))))
libraries_of = $(foreach tests,$(wildcard tests/methods/shared/relbox_*),$(if $(filter methods/$(1)/%,$(call first_user,$(tests))),$(tests)))
tests_of = $(strip $(wildcard tests/methods/$(1)) $(call libraries_of,$(1)))

test-methods: $(patsubst methods/%/method.toml,test-method-%,$(sort $(wildcard methods/*/method.toml)))

test-method-%: $(VENV)/installed
	$(if $(call tests_of,$*),$(RELBOX) test methods/$* -q $(call tests_of,$*))

perf: $(VENV)/installed-dev
	$(VENV)/bin/python benchmarks/core.py $(ARGS)

gpu: $(VENV)/installed
	$(VENV)/bin/python benchmarks/gpu.py $(METHOD) $(ARGS)

reference: $(VENV)/installed
	$(RELBOX) sweep results/reference.toml

boards: $(VENV)/installed
	$(RELBOX) report --results results/reference --out results/boards --summary

locks: $(VENV)/installed
	$(VENV)/bin/python images/lock.py
	for file in methods/*/method.toml peers/*/method.toml; do folder=$$(dirname $$file); \
		if [ -f $$folder/requirements.in ]; then $(RELBOX) lock $$folder || exit; fi; done

check-locks: $(VENV)/installed
	$(VENV)/bin/python images/check_locks.py

# An older generator, because its code runs on every protobuf from 5.29 on, and a method's packages may cap protobuf.
proto: $(VENV)/installed
	$(VENV)/bin/uv tool run --from grpcio-tools==1.71.0 python -m grpc_tools.protoc -Irelbox_sdk/wire=proto/relbox/v1 \
		--python_out=methods/sdk --pyi_out=methods/sdk relbox_sdk/wire/method.proto

$(VENV)/bin/uv:
	@echo "Setting up $(VENV) (once)..." >&2
	@$(PYTHON) -m venv $(VENV)
	@$(VENV)/bin/pip install --quiet --quiet uv

UV_INSTALL = $(VENV)/bin/uv pip install --quiet --compile-bytecode --python $(VENV) $(call option,default-index,$(PIP_INDEX_URL)) --editable .

$(VENV)/installed: pyproject.toml | $(VENV)/bin/uv
	@$(UV_INSTALL)
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	@$(UV_INSTALL) --group dev
	@touch $@
