---
# See docs/awx.md. AWX's address and token come from CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN.
- name: Set up AWX to run the GPU playbooks
  hosts: localhost
  gather_facts: false
  vars_files:
    - credential_types.yml
    - job_templates.yml
  vars:
    gpu_awx_organization: Default
    gpu_awx_name: GPU
    gpu_awx_reconcile_minutes: 15
    gpu_awx_repair: false
    gpu_awx_workflow: "{{ gpu_awx_name }} plan and roll out"
  tasks:
    - name: Check the settings before anything is made
      ansible.builtin.validate_argument_spec:
        argument_spec:
          gpu_awx_scm_url: { type: str, required: true }
          gpu_awx_image: { type: str, required: true }
          gpu_awx_inventory: { type: str, required: true }
          gpu_awx_credentials: { type: list, elements: str }
          gpu_awx_reconcile_minutes: { type: int }
          gpu_awx_repair: { type: bool }

    - name: Define the credential types
      awx.awx.credential_type:
        name: "{{ gpu_awx_name }} {{ item.key }}"
        kind: cloud
        inputs: "{{ item.value.inputs }}"
        injectors: "{{ item.value.injectors }}"
      loop: "{{ gpu_awx_credential_types | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

    - name: Register the execution environment
      awx.awx.execution_environment:
        name: "{{ gpu_awx_name }} environment"
        organization: "{{ gpu_awx_organization }}"
        image: "{{ gpu_awx_image }}"
        credential: "{{ gpu_awx_image_credential | default(omit) }}"

    - name: Create the project
      awx.awx.project:
        name: "{{ gpu_awx_name }} project"
        organization: "{{ gpu_awx_organization }}"
        scm_type: git
        scm_url: "{{ gpu_awx_scm_url }}"
        scm_branch: "{{ gpu_awx_scm_branch | default(omit) }}"
        credential: "{{ gpu_awx_scm_credential | default(omit) }}"
        default_environment: "{{ gpu_awx_name }} environment"
        # A rollout must run the revision whose plan was approved.
        scm_update_on_launch: false

    - name: Create a job template for each playbook
      awx.awx.job_template:
        name: "{{ gpu_awx_name }} {{ item.key }}"
        description: "{{ item.value.description }}"
        organization: "{{ gpu_awx_organization }}"
        project: "{{ gpu_awx_name }} project"
        playbook: "{{ item.key }}.yml"
        inventory: "{{ gpu_awx_inventory }}"
        credentials: "{{ gpu_awx_credentials | default(omit) }}"
        ask_limit_on_launch: true
        survey_enabled: true
        survey_spec:
          name: ""
          description: ""
          spec: "{{ item.value.questions | map('extract', gpu_awx_questions) | list }}"
      loop: "{{ gpu_awx_job_templates | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

    - name: Schedule reconcile.yml
      awx.awx.schedule:
        name: "{{ gpu_awx_name }} reconcile"
        organization: "{{ gpu_awx_organization }}"
        unified_job_template: "{{ gpu_awx_name }} reconcile"
        # A fixed start leaves the schedule unchanged from run to run.
        rrule: DTSTART:20260101T000000Z RRULE:FREQ=MINUTELY;INTERVAL={{ gpu_awx_reconcile_minutes }}
        # Off, it passes nothing, so that the inventory can still opt in for some pools.
        extra_data: "{{ {'gpu_maintenance_repair': 'true'} if gpu_awx_repair | bool else {} }}"

    - name: Create the workflow
      awx.awx.workflow_job_template:
        name: "{{ gpu_awx_workflow }}"
        description: Show the plan, wait for approval, roll it out, and examine the hosts.
        organization: "{{ gpu_awx_organization }}"
        ask_limit_on_launch: true
        survey_enabled: true
        # Every job of a workflow gets its answers, so the plan is that of the rollout.
        survey_spec:
          name: ""
          description: ""
          spec: "{{ gpu_awx_job_templates.rollout.questions | map('extract', gpu_awx_questions) | list }}"

    - name: Add the workflow's jobs
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ gpu_awx_workflow }}"
        organization: "{{ gpu_awx_organization }}"
        identifier: "{{ item }}"
        unified_job_template: "{{ gpu_awx_name }} {{ item }}"
        lookup_organization: "{{ gpu_awx_organization }}"
      loop: [plan, rollout, doctor]

    - name: Add the workflow's approval
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ gpu_awx_workflow }}"
        organization: "{{ gpu_awx_organization }}"
        identifier: approval
        approval_node:
          name: Approve the GPU rollout
          description: Read the output of the plan job first. The rollout reboots hosts.
          timeout: 86400

    # Only on success: AWX would report a failed rollout as a successful workflow if any job followed it.
    - name: Link the workflow's nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ gpu_awx_workflow }}"
        organization: "{{ gpu_awx_organization }}"
        identifier: "{{ item.node }}"
        success_nodes: ["{{ item.next }}"]
      loop:
        - { node: plan, next: approval }
        - { node: approval, next: rollout }
        - { node: rollout, next: doctor }
