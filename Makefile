PYTHON ?= python3
# CORE=2.18 runs any target on that ansible-core, in an environment of its own.
VENV := $(CURDIR)/$(if $(CORE),build/venv-$(CORE),.venv)
READY := $(VENV)/.installed
NAME ?= default
QUICK_SCENARIOS := default doctor driver runtime
SLOW_SCENARIOS := reboot slurm rollout
LAB := python -m lab
OFFLINE_SANITY := action-plugin-docs compile empty-init ignores line-endings no-assert no-get-exception \
	no-illegal-filenames no-smart-quotes replace-urlopen shebang symlinks use-argspec-type-path use-compat-six

export PATH := $(VENV)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/tests

.PHONY: demo test test-real lint sanity unit bench integration scenario scenarios slow-scenarios slow-tests docs clean

demo: $(READY)
	@$(LAB) demo

# The two slow tiers spend much of their time waiting, so they run side by side on one engine.
test: lint sanity unit
	$(LAB) run $(MAKE) --jobs=2 --output-sync=target scenarios integration

lint: $(READY)
	ruff check .
	ruff format --check .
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

unit: $(READY)
	pytest tests/unit -m "not slow"

integration: $(READY)
	pytest tests/integration

scenario: $(READY)
	$(LAB) run molecule test --scenario-name $(NAME)

scenarios: $(READY)
	$(LAB) run molecule test $(QUICK_SCENARIOS:%=--scenario-name %)

test-real: $(READY)
	$(LAB) run $(MAKE) --jobs=2 --output-sync=target slow-scenarios slow-tests

slow-scenarios: $(READY)
	$(LAB) run molecule test $(SLOW_SCENARIOS:%=--scenario-name %)

slow-tests: $(READY)
	pytest tests/real
	pytest tests/unit -m slow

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
