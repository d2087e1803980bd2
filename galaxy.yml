---
namespace: baremetal
name: gpu
version: 0.2.0
readme: README.md
authors:
  - baremetal.gpu contributors
description: Pinned NVIDIA drivers, container toolkit, containerd and the GPU Operator for bare-metal GPU hosts
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - nvidia
  - gpu
  - kubernetes
  - containerd
# ansible-galaxy requires this key; the project has no public home yet.
repository: ""
build_ignore:
  - .*
  - "*/__pycache__"
  - ansible.cfg
  - build
  - collections
  - extensions
  - Makefile
  - pyproject.toml
  - requirements-dev.txt
  - execution-environment.yml
  - control.yml
  - doctor.yml
  - plan.yml
  - reboot.yml
  - reconcile.yml
  - rollback.yml
  - rollout.yml
  - site.yml
  - status.yml
  - support_bundle.yml
  - uninstall.yml
  - verify.yml
  - tests/bench
  - tests/contract
  - tests/integration
  - tests/lab
  - tests/model
  - tests/slow
  - tests/unit
  - tests/vm
  - tests/*.py
  - tools
