---
# Helm is needed too, but no RPM base image is sure to package it: see docs/awx.md.
version: 1
dependencies:
  python: requirements.txt
