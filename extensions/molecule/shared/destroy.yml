---
- name: Destroy the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the lab's destroy command
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, destroy]
      changed_when: true
