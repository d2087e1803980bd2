---
- name: Take three hundred rounds
  ansible.builtin.include_tasks: ten_rounds.yml
  loop: "{{ range(30) | list }}"
  loop_control:
    loop_var: gpu_maintenance_inner
