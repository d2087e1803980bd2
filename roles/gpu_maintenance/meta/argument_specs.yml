---
# The types are raw because the collection's own normaliser checks and converts each value.
argument_specs:
  main:
    short_description: Serve reboot requests and queued rollouts, from the cordon through the reboot to the return
    options:
      gpu_maintenance_mode:
        type: raw
        default: safe
        description: >-
          For C(reboot.yml), C(rollout.yml) and C(rollback.yml): V(safe) waits until the node is idle, V(drain)
          cordons it first, and V(immediate) ends its jobs.
      gpu_maintenance_reason:
        type: raw
        default: ""
        description: Why, for the Node's events and the host's record.
      gpu_maintenance_request_id:
        type: raw
        default: ""
        description: Names this run's request. A host that has served that name is not rebooted for it again.
      gpu_maintenance_wait:
        type: raw
        description: >-
          Seconds that the run waits for busy nodes before it leaves them to the next. If unset, 3600, and 0 in
          C(reconcile.yml). An open window is always seen through.
      gpu_maintenance_max_unavailable:
        type: raw
        default: "1"
        description: >-
          How many of a pool's nodes may be out of service, for whatever cause. A percentage rounds down, to at least
          1.
      gpu_maintenance_max_cordoned:
        type: raw
        default: "1"
        description: How many of a pool's nodes drain mode may have cordoned at once. It can be a percentage too.
      gpu_maintenance_windows:
        type: raw
        default: []
        description: When a node may be taken out, as in V(["Sat,Sun", "Mon-Fri 22:00-04:00"]). If empty, at any time.
      gpu_maintenance_timezone:
        type: raw
        default: UTC
        description: The time zone of those windows.
      gpu_maintenance_interruptible:
        type: raw
        default: []
        description: A label selector, or a list of them, for pods that may be evicted although they are jobs.
      gpu_maintenance_excused:
        type: raw
        default: []
        description: >-
          The systemd units and programs whose work is no job, as in V(["node-exporter.service", "nvitop"]).
          A name must match whole, and may have shell wildcards.
      gpu_maintenance_ownership_label:
        type: raw
        default: ""
        description: A label selector that a Node must match to be rebooted. If blank, C(baremetal.gpu/managed=true).
      gpu_maintenance_control_plane:
        type: raw
        default: false
        description: Whether control-plane hosts may be rebooted. They go one at a time.
      gpu_maintenance_on_reboot_required:
        type: raw
        default: false
        description: Whether C(reconcile.yml) raises a safe request for C(/var/run/reboot-required).
      gpu_maintenance_on_findings:
        type: raw
        default: false
        description: >-
          Whether C(reconcile.yml) acts on the health that it reads. It then raises a safe request for findings of kind
          C(reboot), keeps the Operator off sick nodes, and fails them.
      gpu_maintenance_slurm_mode:
        type: raw
        default: safe
        description: >-
          How C(reconcile.yml) serves a C(scontrol reboot) that could not go ahead by itself, V(safe) or V(immediate).
      gpu_maintenance_notice_tasks:
        type: raw
        default: ""
        description: A file of your tasks that gives advance notice of each reboot.
      gpu_maintenance_notice_period:
        type: raw
        default: 0
        description: Seconds that must pass after the notice, or else after the request, before the node is taken out.
      gpu_maintenance_patch_tasks:
        type: raw
        default: ""
        description: >-
          A file of your tasks that a rollout runs in each node's window, before the next-boot proof. With it, every
          node gets a window.
      gpu_maintenance_check_tasks:
        type: raw
        default: ""
        description: A file of your tasks that must pass before a node returns.
      gpu_maintenance_power_cycle_tasks:
        type: raw
        default: ""
        description: A file of your tasks that power-cycles a host which has not come back. It runs once.
      gpu_maintenance_soak:
        type: raw
        default: 0
        description: Seconds that a node must stay healthy, still cordoned, before a rollout returns it.
      gpu_maintenance_boot_timeout:
        type: raw
        default: 1800
        description: Seconds to wait for a rebooted host to come back, and then for its node.
      gpu_maintenance_termination_timeout:
        type: raw
        default: 600
        description: Seconds that immediate mode gives jobs to end after SIGTERM.
      gpu_maintenance_eviction_timeout:
        type: raw
        default: 300
        description: >-
          Seconds that safe mode keeps a node cordoned for its evictions, and then waits before it tries again.
      gpu_maintenance_takeover_after:
        type: raw
        default: 120
        description: >-
          Seconds after which another run may take over the open windows of this one, if it has died.
      baremetal_gpu_action:
        type: raw
        default: ""
        description: >-
          For C(control.yml): V(pause), V(resume), V(abort), V(delete_pool), V(cancel), V(park), V(release),
          V(accept_hardware), V(retire) or V(take_over).
      baremetal_gpu_label_prefix:
        type: raw
        default: baremetal.gpu
        description: The prefix of the node labels. Annotations always use C(baremetal.gpu).
      baremetal_gpu_kubeconfig:
        type: raw
        default: ""
        description: The kubeconfig, on the controller. No cluster is used unless this names one.
      baremetal_gpu_kube_context:
        type: raw
        default: ""
        description: The context to use, if not the kubeconfig's current one.
