---
- name: Verification
  tags: gpu_verify
  block:
    - name: Prepare the host's request
      baremetal.gpu.verify_request:
        task: prepare
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

    - name: Request the tests, and see them through
      ansible.builtin.import_tasks: serve.yml

    - name: Show the results
      baremetal.gpu.run_report:
        task: verification
      run_once: true  # noqa: run-once[task]

    - name: End the verification
      baremetal.gpu.verify_request:
        task: leave
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
