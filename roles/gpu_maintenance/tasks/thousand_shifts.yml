---
- &hundred
  name: Take a hundred shifts
  ansible.builtin.include_tasks: hundred_shifts.yml
- *hundred
- *hundred
- *hundred
- *hundred
- *hundred
- *hundred
- *hundred
- *hundred
- *hundred
