---
- name: Take a hundred rounds
  ansible.builtin.include_tasks: ten_rounds.yml
  loop: "{{ range(10) | list }}"
  loop_control:
    loop_var: gpu_maintenance_inner
