---
- name: Health
  block:
    - name: Read the health of each host, as the run leaves it
      baremetal.gpu.health_gate:
        task: conclude
      register: baremetal_gpu_host
  rescue:
    - name: Keep failed hosts for the summary
      ansible.builtin.import_tasks: keep_host.yml

# If it fails, the summary names the cause and the verdict fails the run.
- name: Keep the node labels true
  baremetal.gpu.node_labels:
    task: repair
  register: baremetal_gpu_fleet
  run_once: true  # noqa: run-once[task]
  ignore_errors: true
