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
          securityContext: {capabilities: {add: [SYS_ADMIN]}}
          args: ["nvidia-smi && touch /host/run/nvidia/validations/toolkit-ready"]
        {{- range list "cuda" "plugin" }}
        - name: {{ . }}-validation
          {{- include "script" $ | nindent 10 }}
          args: ["touch /host/run/nvidia/validations/{{ . }}-ready"]
        {{- end }}
      containers:
        - name: nvidia-operator-validator
          {{- include "script" . | nindent 10 }}
          args: ["trap 'rm -f /host/run/nvidia/validations/*-ready; exit' TERM; sleep inf & wait"]
{{- $operands := list
  (list .Values.devicePlugin.enabled "nvidia-device-plugin-daemonset" "device-plugin" "nvidia-device-plugin")
  (list .Values.devicePlugin.enabled "nvidia-device-plugin-mps-control-daemon" "device-plugin" "mps-control-daemon-ctr")
  (list .Values.gfd.enabled "gpu-feature-discovery" "gpu-feature-discovery" "gpu-feature-discovery")
  (list .Values.dcgmExporter.enabled "nvidia-dcgm-exporter" "dcgm-exporter" "nvidia-dcgm-exporter")
  (list .Values.migManager.enabled "nvidia-mig-manager" "mig-manager" "nvidia-mig-manager")
}}
{{- range $operands }}
{{- $name := index . 1 }}
{{- $container := index . 3 }}
{{- $mps := hasPrefix "mps" $container }}
{{- if first . }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec:
      {{- include "pod-basics" $ | nindent 6 }}
      runtimeClassName: {{ $.Values.operator.runtimeClass }}
      nodeSelector:
        nvidia.com/gpu.deploy.{{ index . 2 }}: "true"
        {{- if $mps }}
        nvidia.com/mps.capable: "true"
        {{- end }}
      initContainers:
        {{- range ternary (list "toolkit-validation" "mps-control-daemon-mounts") (list "toolkit-validation") $mps }}
        - name: {{ . }}
          {{- include "script" $ | nindent 10 }}
          args: ["until [ -e /host/run/nvidia/validations/toolkit-ready ]; do sleep 1; done"]
        {{- end }}
      containers:
        - name: {{ $container }}
          {{- if eq $container "nvidia-device-plugin" }}
          {{- include "on-host" "device_plugin" | nindent 10 }}
          {{- else }}
          {{- include "script" $ | nindent 10 }}
          args: ["sleep inf"]
          {{- end }}
{{- end }}
{{- end }}
