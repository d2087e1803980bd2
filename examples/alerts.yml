---
# Prometheus's rules for gpu-status.prom, which status.yml writes. See docs/status.md.
groups:
  - name: baremetal-gpu
    rules:
      - alert: GpuRolloutStuck
        # A node that waits for a job of several days sets this off, so suit the time to your jobs.
        expr: >-
          (time() - baremetal_gpu_pool_rollout_progress_timestamp_seconds > 24 * 3600)
          and on (pool) baremetal_gpu_pool_rollout_info{state="running"}
        labels: {severity: warning}
        annotations:
          summary: The rollout of pool {{ $labels.pool }} has not moved for a day. status.yml says what it waits for.
      - alert: GpuRolloutStopped
        expr: baremetal_gpu_pool_rollout_info{state="stopped"}
        labels: {severity: warning}
        annotations:
          summary: A node has failed in the rollout of pool {{ $labels.pool }}. status.yml names it.
      - alert: GpuNodeParked
        expr: baremetal_gpu_node_state{state=~"parked|quarantined"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Host {{ $labels.host }} is {{ $labels.state }}. status.yml gives the next step.
      - alert: GpuReconcileNotRunning
        expr: time() - baremetal_gpu_pool_reconcile_timestamp_seconds > 3600
        # The hosts forget the last run when they boot.
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: reconcile.yml has not reached pool {{ $labels.pool }} for more than an hour.
      - alert: GpuStatusStale
        expr: time() - baremetal_gpu_status_timestamp_seconds > 3600 or absent(baremetal_gpu_status_timestamp_seconds)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: status.yml has not run for more than an hour, so the other alerts know nothing new.
