---
# The types are raw because the collection's own normaliser checks and converts each value.
argument_specs:
  main:
    short_description: Install and hold the container toolkit, with a CDI spec made at each boot
    options:
      nvidia_toolkit_version:
        type: raw
        default: ""
        description: The toolkit's version, 1.18.0 or later. If blank, a new host gets 1.20.0 and others keep theirs.
      nvidia_toolkit_settings:
        type: raw
        default: {}
        description: Keys of the NVIDIA runtime's C(config.toml), with dots, and their values. Other keys stay.
      nvidia_toolkit_trust_visible_devices:
        type: raw
        description: >-
          With V(false), an unprivileged container cannot claim GPUs through C(NVIDIA_VISIBLE_DEVICES). If blank, the
          runtime's setting stays as it is.
      nvidia_toolkit_repository:
        type: raw
        default: ""
        description: A mirror of NVIDIA's libnvidia-container repository, above C(gpgkey) and C(stable/).
      nvidia_toolkit_key_url:
        type: raw
        default: ""
        description: Where the repository's armoured signing key is, if not where NVIDIA keeps it.
      nvidia_toolkit_key_fingerprint:
        type: raw
        default: ""
        description: The signing key's fingerprint, if the mirror has a key of its own.
      nvidia_toolkit_username:
        type: raw
        default: ""
        description: The user name for the mirror.
      nvidia_toolkit_password:
        type: raw
        no_log: true
        default: ""
        description: Its password. It is kept in a file that only root can read.
      nvidia_toolkit_proxy:
        type: raw
        no_log: true
        default: ""
        description: An HTTP proxy for this repository alone. Without it the package manager's own setting applies.
