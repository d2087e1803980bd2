---
- name: Bring GPU hosts from bare to serving, without disturbing a job
  hosts: "{{ lookup('baremetal.gpu.targets') }}"
  become: true
  gather_facts: false
  strategy: linear
  pre_tasks:
    - name: Check that the tags select something
      baremetal.gpu.preflight:
        task: check_tags
        roles:
          - gpu_node_pool
          - nvidia_driver
          - nvidia_toolkit
          - gpu_settings
          - nvidia_containerd
          - gpu_runtime
          - gpu_maintenance
          - gpu_verify
          - gpu_health
          - gpu_operator
      register: baremetal_gpu_check
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Leave the hosts to the plays that they do select
      ansible.builtin.meta: end_play
      when: not baremetal_gpu_check.selected
      tags: always

  tasks:
    - name: Preflight
      tags: always
      block:
        - name: Inspect the host and plan all changes
          baremetal.gpu.preflight:
            task: inspect
            report_as: site
            plan: [driver, toolkit, gpu_settings, containerd, runtimes, slurm, dcgm, health, operator]
            plan_follows_tags: true
          register: baremetal_gpu_host
      rescue:
        - name: Keep failed hosts for the summary
          ansible.builtin.import_tasks: tasks/keep_host.yml

    # The driver and the toolkit follow the pool, and its last task checks the whole request.
    - name: Resolve, check and store the pools
      ansible.builtin.import_tasks: tasks/pools.yml
      tags: [always, gpu_node_pool]

    - name: Keep the MIG manager off instances that were made by hand
      baremetal.gpu.operator_release:
        task: protect_mig
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Pool and driver
      block:
        # Otherwise the driver's task does this.
        - name: Store the pool on each host
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_node_pool
            tasks_from: join.yml
            rolespec_validate: false
          tags: [never, gpu_node_pool]

        - name: Driver
          ansible.builtin.import_role:
            name: baremetal.gpu.nvidia_driver
            rolespec_validate: false
      rescue:
        - name: Keep failed hosts for the summary
          ansible.builtin.import_tasks: tasks/keep_host.yml
          tags: always

    # A host that only waits for its first reboot has failed above, and still gets these.
    - name: Container stack and health
      block:
        - name: Toolkit
          ansible.builtin.import_role:
            name: baremetal.gpu.nvidia_toolkit
            rolespec_validate: false

        - name: GPU settings
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_settings
            rolespec_validate: false
        - name: Runtime
          ansible.builtin.import_role:
            name: baremetal.gpu.nvidia_containerd
            rolespec_validate: false

        - name: Other runtimes
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_runtime
            rolespec_validate: false

        - name: Slurm
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_maintenance
            tasks_from: slurm.yml
            rolespec_validate: false
          tags: gpu_maintenance

        - name: DCGM
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_verify
            tasks_from: dcgm.yml
            rolespec_validate: false

        - name: Health gate
          ansible.builtin.import_role:
            name: baremetal.gpu.gpu_health
            rolespec_validate: false

        # Sharing a tag instead would make --skip-tags gpu_operator skip the gate.
        - name: Validate the driver and the GPUs for the Operator
          baremetal.gpu.health_gate:
            task: enforce
            unless_gated: true
          register: baremetal_gpu_host
          tags: [never, gpu_operator]
      rescue:
        - name: Keep failed hosts for the summary
          ansible.builtin.import_tasks: tasks/keep_host.yml
          tags: always

    # If it fails, the summary names the cause and the verdict fails the run.
    - name: Operator
      ansible.builtin.import_role:
        name: baremetal.gpu.gpu_operator
        tasks_from: cluster.yml
        rolespec_validate: false
      ignore_errors: true  # noqa: ignore-errors
      tags: gpu_operator

    - name: Summary
      baremetal.gpu.run_report:
        task: summary
      register: baremetal_gpu_summary
      run_once: true  # noqa: run-once[task]
      tags: always

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml
      tags: always
