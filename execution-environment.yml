---
# What a controller needs to run this repository as an AWX project. The project itself supplies the collection.
version: 3

images:
  base_image:
    name: almalinux:9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core~=2.19.0
  ansible_runner:
    package_pip: ansible-runner
  python: requirements.txt
  system:
    - gzip [platform:rpm]
    - ipmitool [platform:rpm]
    - openssh-clients [platform:rpm]
    - sshpass [platform:rpm]
    - tar [platform:rpm]

additional_build_steps:
  append_final:
    - ARG HELM_VERSION=v4.2.0
    - ARG HELM_DOWNLOADS=https://get.helm.sh
    - >-
      RUN cd /tmp
      && platform=linux-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
      && archive=helm-$HELM_VERSION-$platform.tar.gz
      && curl --fail --location --remote-name-all $HELM_DOWNLOADS/$archive $HELM_DOWNLOADS/$archive.sha256sum
      && sha256sum --check $archive.sha256sum
      && tar --extract --file $archive --directory /usr/local/bin --no-same-owner --strip-components 1 $platform/helm
      && rm $archive $archive.sha256sum
      && helm version
