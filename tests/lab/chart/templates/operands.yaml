apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nvidia-operator-validator}
spec:
  selector: {matchLabels: {app: nvidia-operator-validator}}
  template:
    metadata: {labels: {app: nvidia-operator-validator}}
    spec:
      {{- include "pod-basics" . | nindent 6 }}
      runtimeClassName: {{ .Values.operator.runtimeClass }}
      nodeSelector: {nvidia.com/gpu.deploy.operator-validator: "true"}
      initContainers:
        - name: driver-validation
          {{- include "script" . | nindent 10 }}
          args:
            - |
              # Like the real validator: any exit status but 0 means "no driver", and the host is never asked again.
              chroot /host nvidia-smi || { echo "No pre-installed driver detected on the host: exit status $?"; exec sleep inf; }
              chroot /host nvidia-ctk system create-dev-char-symlinks --create-all
              mkdir -p /host/run/nvidia/validations && touch /host/run/nvidia/validations/driver-ready
        - name: toolkit-validation
          {{- include "script" . | nindent 10 }}
          env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]
          args: ["nvidia-smi && touch /host/run/nvidia/validations/toolkit-ready"]
      containers:
        - name: nvidia-operator-validator
          {{- include "script" . | nindent 10 }}
          args: ["trap 'rm -f /host/run/nvidia/validations/*-ready; exit' TERM; sleep inf & wait"]
{{- if .Values.devicePlugin.enabled }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nvidia-device-plugin-daemonset}
spec:
  selector: {matchLabels: {app: nvidia-device-plugin-daemonset}}
  template:
    metadata: {labels: {app: nvidia-device-plugin-daemonset}}
    spec:
      {{- include "pod-basics" . | nindent 6 }}
      runtimeClassName: {{ .Values.operator.runtimeClass }}
      nodeSelector: {nvidia.com/gpu.deploy.device-plugin: "true"}
      initContainers:
        - name: toolkit-validation
          {{- include "script" . | nindent 10 }}
          args: ["until [ -e /host/run/nvidia/validations/toolkit-ready ]; do sleep 1; done"]
      containers:
        - name: nvidia-device-plugin
          {{- include "on-host" "device_plugin" | nindent 10 }}
{{- end }}
