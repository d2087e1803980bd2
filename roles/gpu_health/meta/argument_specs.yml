---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
argument_specs:
  main:
    short_description: Validate the host's driver and GPUs, and fail a sick host
    description:
      - >-
        Checks the driver, each GPU, the fabric and the container stack. A sick host fails with a finding that names the
        cause and the next step.
      - >-
        A blank or null variable has its default. Choices may be written in any letter case. The role itself checks each
        value, and an option of type C(raw) gives its type in words.
    author: baremetal.gpu contributors
    options:
      gpu_health_timeout:
        type: raw
        default: 60
        description:
          - Seconds to wait for each call of C(nvidia-smi).
          - An integer, 1 or more.
      gpu_health_expected_gpus:
        type: raw
        description:
          - How many GPUs the host should have. If blank, as many as its record says it has had.
          - An integer.
      gpu_health_waivers:
        type: raw
        default: []
        description:
          - Findings to accept. Each has C(code) and C(reason), and may have C(gpu) and C(host).
          - A list of mappings.
      gpu_health_link_severity:
        type: raw
        default: warning
        description:
          - The severity of a degraded NVLink, InfiniBand or RoCE link. V(fatal) keeps such a node out of service.
          - One of V(warning) and V(fatal).
      gpu_health_fail_on:
        type: raw
        default: fatal
        description:
          - The lowest severity that counts against a host in C(doctor.yml).
          - One of V(fatal), V(warning) and V(never).
      gpu_health_tolerated_hosts:
        type: raw
        default: "0"
        description:
          - How many hosts with such a finding C(doctor.yml) tolerates, as a number or as a percentage such as V(5%).
          - An integer or a percentage.
      gpu_health_report_dir:
        type: path
        description:
          - A folder on the controller for the playbooks' JSON, Prometheus and HTML reports, and for support bundles.
      gpu_health_bundle_size:
        type: raw
        default: 100
        description:
          - The most MiB that one host's archive from C(support_bundle.yml) may take.
          - An integer.
      gpu_health_bundle_timeout:
        type: raw
        default: 600
        description:
          - The seconds that C(support_bundle.yml) may spend on one host, its pods and its BMC.
          - An integer.
