---
- name: Create the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the lab's create command
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, create]
      changed_when: true
