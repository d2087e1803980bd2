---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
# That rules out no_log too. In a role it hides nothing, and ansible-core 2.18 then refuses a vault-encrypted value.
argument_specs:
  main:
    short_description: Install and hold the container toolkit, with a CDI spec made at each boot
    description:
      - >-
        Installs the NVIDIA Container Toolkit, holds its packages at one version, and has the CDI spec made afresh at
        each boot.
      - While GPU jobs run, a change is only staged.
      - >-
        A blank or null variable has its default. Choices may be written in any letter case. The role itself checks each
        value, and an option of type C(raw) gives its type in words.
    author: baremetal.gpu contributors
    options:
      nvidia_toolkit_version:
        type: str
        description:
          - The toolkit's version, 1.18.0 or later. If blank, a new host gets 1.20.0 and others keep theirs.
      nvidia_toolkit_settings:
        type: raw
        default: {}
        description:
          - Keys of the NVIDIA runtime's C(config.toml), with dots, and their values. Other keys stay.
          - A mapping.
      nvidia_toolkit_trust_visible_devices:
        type: raw
        description:
          - >-
            With V(false), an unprivileged container cannot claim GPUs through C(NVIDIA_VISIBLE_DEVICES). If blank, the
            runtime's setting stays as it is.
          - A boolean.
      nvidia_toolkit_repository:
        type: str
        description:
          - A mirror of NVIDIA's libnvidia-container repository, above C(gpgkey) and C(stable/).
      nvidia_toolkit_key_url:
        type: str
        description:
          - Where the repository's armoured signing key is, if not where NVIDIA keeps it.
      nvidia_toolkit_key_fingerprint:
        type: str
        description:
          - The signing key's fingerprint, if the mirror has a key of its own.
      nvidia_toolkit_username:
        type: str
        description:
          - The user name for the mirror.
      nvidia_toolkit_password:
        type: str
        description:
          - The password for the mirror. It is kept in a file that only root can read.
          - >-
            If it has two opening braces in a row, mark it C(!unsafe). Otherwise Ansible's own check of a role's
            arguments prints it in a template error.
      nvidia_toolkit_proxy:
        type: str
        description:
          - An HTTP proxy for this repository alone. Without it the package manager's own setting applies.
