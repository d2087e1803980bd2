PYTHON ?= python3
# CORE=2.18 runs any target on that ansible-core, in an environment of its own.
VENV := $(CURDIR)/$(if $(CORE),build/venv-$(CORE),.venv)
READY := $(VENV)/.installed
NAME ?= default
# Longest first, since two run at a time.
TEST_PARTS := integration-hosts unit integration-cluster scenario-runtime scenario-doctor scenario-default lint sanity
SLOW_PARTS := real scenario-driver scenario-repair scenario-runtimes scenario-lived-in scenario-rollout scenario-verify scenario-reboot scenario-slurm marked-slow
VM_PARTS = $(or $(PARTS),$(patsubst tests/vm/test_%.py,%,$(wildcard tests/vm/test_*.py)))
LAB := python -m lab
SIDE_BY_SIDE = $(LAB) run $(MAKE) --jobs=2 --keep-going --output-sync=target
OFFLINE_SANITY := action-plugin-docs compile empty-init ignores line-endings no-assert no-get-exception \
	no-illegal-filenames no-smart-quotes replace-urlopen shebang symlinks use-argspec-type-path use-compat-six

export PATH := $(VENV)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/tests

.PHONY: demo quick test test-real test-vm lint sanity pure model unit marked-slow integration-cluster integration-hosts real scenario bench docs clean

demo: $(READY)
	@$(LAB) demo

quick: $(READY)
	$(MAKE) --jobs=2 --keep-going --output-sync=target lint pure

test: $(READY)
	$(SIDE_BY_SIDE) $(TEST_PARTS)

test-real: $(READY)
	$(SIDE_BY_SIDE) $(SLOW_PARTS)

test-vm: $(READY)
	$(MAKE) --jobs=2 --keep-going --output-sync=target $(VM_PARTS:%=vm-%)

lint: $(READY)
	ruff check .
	ruff format --check .
	PYTHONPATH=collections lint-imports --no-cache --no-logo
	mypy
	ansible-lint </dev/null

# ansible-test wants a collection in its installed place, without the checkout's link to itself.
# Its other checks download a bootstrap script from Ansible's own servers.
sanity: $(READY)
	rm -rf build/sanity
	ansible-galaxy collection build --force --output-path build </dev/null
	ANSIBLE_COLLECTIONS_PATH=build/sanity ansible-galaxy collection install build/baremetal-gpu-*.tar.gz </dev/null
	cd build/sanity/ansible_collections/baremetal/gpu && git init --quiet && \
		ansible-test sanity $(OFFLINE_SANITY:%=--test %) \
		--python $$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])') </dev/null
	@# This needs the git init too: it reads only what git does not ignore, and passes if that is nothing.
	cd build/sanity/ansible_collections/baremetal/gpu && antsibull-docs lint-collection-docs --plugin-docs . </dev/null

pure: $(READY)
	pytest tests/unit tests/contract -m "not slow" --ignore=tests/contract/test_ansible_api.py

model: $(READY)
	pytest tests/model -m "not slow"

# All that needs no lab.
unit: $(READY)
	pytest tests/unit tests/model tests/contract tests/integration/programs -m "not slow"

marked-slow: $(READY)
	pytest -m slow

integration-cluster: $(READY)
	pytest tests/integration/test_main_job.py

integration-hosts: $(READY)
	pytest tests/integration -m "not slow" --ignore=tests/integration/test_main_job.py --ignore=tests/integration/programs

real: $(READY)
	pytest tests/slow

vm-%: $(READY)
	pytest tests/vm/test_$(subst -,_,$*).py

scenario: scenario-$(NAME)

scenario-%: $(READY)
	$(LAB) run molecule test --scenario-name $*

bench: $(READY)
	PYTHONPATH=collections:tests python -m bench $(PARTS)

docs: $(READY)
	PYTHONPATH=collections python -m ansible_collections.baremetal.gpu.tools.generate_docs

clean:
	if [ -e $(READY) ]; then $(LAB) clean; fi
	rm -rf .venv build

$(READY): requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet uv
	$(VENV)/bin/uv pip install --quiet --python $(VENV) --requirement requirements-dev.txt
	$(if $(CORE),$(VENV)/bin/uv pip install --quiet --python $(VENV) 'ansible-core==$(CORE).*')
	@# uv compiles nothing, and under PYTHONDONTWRITEBYTECODE every Ansible worker would do it again.
	$(VENV)/bin/python -m compileall -qq -j0 -x ansible_collections $(VENV)/lib || true
	touch $@
