---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
argument_specs:
  main:
    short_description: Serve reboot requests and queued rollouts, from the cordon through the reboot to the uncordon
    description:
      - >-
        Takes each node that has a reboot request or a queued rollout through its maintenance. The node is cordoned,
        drained, changed, rebooted, validated and uncordoned.
      - The role serves requests that already exist. C(reboot.yml) and C(rollout.yml) make them.
      - >-
        A blank or null variable has its default. Choices may be written in any letter case. The role itself checks each
        value, and an option of type C(raw) gives its type in words.
    author: baremetal.gpu contributors
    options:
      gpu_maintenance_mode:
        type: raw
        default: safe
        description:
          - >-
            For C(reboot.yml), C(verify.yml), C(rollout.yml) and C(rollback.yml): V(safe) waits until the node is idle,
            V(drain) cordons it first, and V(immediate) ends its jobs.
          - One of V(safe), V(drain) and V(immediate).
      gpu_maintenance_reason:
        type: str
        description:
          - The reason for the maintenance, for the Node's events and the host's record.
      gpu_maintenance_request_id:
        type: str
        description:
          - Names this run's request. A host that has served that name is not rebooted for it again.
      gpu_maintenance_wait:
        type: raw
        description:
          - >-
            Seconds that the run waits for busy nodes before it leaves them to the next. If unset, 3600, and 0 in
            C(reconcile.yml). A maintenance that has begun is always finished.
          - An integer.
      gpu_maintenance_max_unavailable:
        type: raw
        default: "1"
        description:
          - >-
            How many of a pool's nodes may be out of service, for whatever cause. A percentage rounds down, to at least
            1.
          - An integer or a percentage.
      gpu_maintenance_max_cordoned:
        type: raw
        default: "1"
        description:
          - How many of a pool's nodes drain mode may have cordoned at once. It can be a percentage too.
          - An integer or a percentage.
      gpu_maintenance_windows:
        type: raw
        default: []
        description:
          - >-
            The hours in which a maintenance may begin, as in V(["Sat,Sun", "Mon-Fri 22:00-04:00"]). If empty, at any
            time.
          - A list of strings, or one string with semicolons between the windows.
      gpu_maintenance_timezone:
        type: raw
        default: UTC
        description:
          - The time zone of O(gpu_maintenance_windows).
          - A string.
      gpu_maintenance_interruptible:
        type: raw
        default: []
        description:
          - Label selectors for pods that may be evicted although they are jobs.
          - A list of strings, or one string.
      gpu_maintenance_excused:
        type: raw
        default: []
        description:
          - >-
            The systemd units and programs whose work is no job, as in V(["node-exporter.service", "nvitop"]). A name
            must match whole, and may have shell wildcards.
          - A list of strings.
      gpu_maintenance_ownership_label:
        type: str
        description:
          - A label selector that a Node must match to be rebooted. If blank, C(baremetal.gpu/managed=true).
      gpu_maintenance_control_plane:
        type: raw
        default: false
        description:
          - Whether control-plane hosts may be rebooted. They go one at a time.
          - A boolean.
      gpu_maintenance_on_reboot_required:
        type: raw
        default: false
        description:
          - Whether C(reconcile.yml) raises a safe request for C(/var/run/reboot-required).
          - A boolean.
      gpu_maintenance_on_findings:
        type: raw
        default: false
        description:
          - >-
            Whether C(reconcile.yml) acts on the health that it reads. It then raises a safe request for findings of
            kind C(reboot), keeps the Operator off sick nodes, and fails them.
          - A boolean.
      gpu_maintenance_repair:
        type: raw
        default: false
        description:
          - >-
            Whether C(reconcile.yml) quarantines a node that has a fatal finding, and repairs it. It supersedes
            C(gpu_maintenance_on_findings).
          - A boolean.
      gpu_maintenance_repair_mode:
        type: raw
        default: safe
        description:
          - Whether a repair waits for the node's jobs, or ends them.
          - One of V(safe) and V(immediate).
      gpu_maintenance_repair_attempts:
        type: raw
        default: 3
        description:
          - After how many restarts, resets, reboots and power cycles in 30 days a GPU's next fault ends in replacement.
          - An integer from 1 to 10.
      gpu_maintenance_repair_max_sick:
        type: raw
        default: "20%"
        description:
          - How many nodes of a pool may turn sick within an hour before quarantine and repair stop. One always may.
          - An integer or a percentage.
      gpu_maintenance_slurm_mode:
        type: raw
        default: safe
        description:
          - How C(reconcile.yml) serves a C(scontrol reboot) that could not go ahead by itself.
          - One of V(safe) and V(immediate).
      gpu_maintenance_slurm_write_gres:
        type: raw
        default: false
        description:
          - Whether C(site.yml) keeps a Slurm node's lines in its own C(gres.conf).
          - A boolean.
      gpu_maintenance_notice_tasks:
        type: path
        description:
          - A file of your tasks that gives advance notice of each reboot.
      gpu_maintenance_notice_period:
        type: raw
        default: 0
        description:
          - Seconds that must pass after the notice, or else after the request, before the node is taken out.
          - An integer.
      gpu_maintenance_patch_tasks:
        type: path
        description:
          - >-
            A file of your tasks that a rollout runs in each node's maintenance, before the boot check. With it, every
            node gets a maintenance.
      gpu_maintenance_check_tasks:
        type: path
        description:
          - A file of your tasks that must pass before a node returns.
      gpu_maintenance_power_cycle_tasks:
        type: path
        description:
          - A file of your tasks that power-cycles a host which has not come back. It runs once.
      gpu_maintenance_bmc_address:
        type: str
        description:
          - The host's BMC, as C(https://NAME) for Redfish or C(ipmi://NAME) for IPMI. It may have a port.
      gpu_maintenance_bmc_username:
        type: str
        description:
          - The BMC's user name. Without it, C(BAREMETAL_GPU_BMC_USERNAME) in the controller's environment is used.
      gpu_maintenance_bmc_password:
        type: str
        description:
          - The BMC's password. Without it, C(BAREMETAL_GPU_BMC_PASSWORD) in the controller's environment is used.
          - >-
            If it has two opening braces in a row, mark it C(!unsafe). Otherwise Ansible's own check of a role's
            arguments prints it in a template error.
      gpu_maintenance_bmc_ca_file:
        type: path
        description:
          - A file on the controller with the certificates that the BMC's own is verified against.
      gpu_maintenance_bmc_validate_certs:
        type: raw
        default: true
        description:
          - Whether the BMC must have TLS and a certificate that can be verified.
          - A boolean.
      gpu_maintenance_bmc_cycle_silent_host:
        type: raw
        default: false
        description:
          - Whether a host that has not come back from its reboot gets one power cycle through its BMC.
          - A boolean.
      gpu_maintenance_soak:
        type: raw
        default: 0
        description:
          - Seconds that a node must stay healthy, still cordoned, before a rollout returns it.
          - An integer.
      gpu_maintenance_boot_timeout:
        type: raw
        default: 1800
        description:
          - Seconds to wait for a rebooted host to come back, and then for its node.
          - An integer, 1 or more.
      gpu_maintenance_termination_timeout:
        type: raw
        default: 600
        description:
          - Seconds that immediate mode gives jobs to end after SIGTERM.
          - An integer, 1 or more.
      gpu_maintenance_eviction_timeout:
        type: raw
        default: 300
        description:
          - Seconds that safe mode keeps a node cordoned for its evictions, and then waits before it tries again.
          - An integer, 1 or more.
      gpu_maintenance_takeover_after:
        type: raw
        default: 120
        description:
          - Seconds after which another run may take over this run's unfinished maintenances, if this run has died.
          - An integer, 1 or more.
      baremetal_gpu_action:
        type: str
        description:
          - What C(control.yml) does. The first four actions apply to a pool, and the others to a host.
          - >-
            One of V(pause), V(resume), V(abort), V(delete_pool), V(cancel), V(park), V(release), V(accept_hardware),
            V(retire), V(take_over) and V(repair).
      baremetal_gpu_label_prefix:
        type: raw
        default: baremetal.gpu
        description:
          - The prefix of the node labels. Annotations always use C(baremetal.gpu).
          - A string.
      baremetal_gpu_kubeconfig:
        type: path
        description:
          - The kubeconfig, on the controller. No cluster is used unless this names one.
      baremetal_gpu_kube_context:
        type: str
        description:
          - The context to use, if not the kubeconfig's current one.
