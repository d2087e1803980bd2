{{- /* After gpu-operator v26.7.0: assets/state-operator-validation, assets/state-device-plugin and cmd/nvidia-validator. */ -}}
{{- if .Values.clusterPolicy.deployCR }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nvidia-operator-validator
  labels: {app: nvidia-operator-validator, app.kubernetes.io/part-of: gpu-operator}
spec:
  selector: {matchLabels: {app: nvidia-operator-validator}}
  template:
    metadata:
      labels:
        app: nvidia-operator-validator
        app.kubernetes.io/part-of: gpu-operator
        app.kubernetes.io/managed-by: gpu-operator
    spec:
      {{- include "operand-basics" . | nindent 6 }}
      nodeSelector: {nvidia.com/gpu.deploy.operator-validator: "true"}
      initContainers:
        - name: driver-validation
          {{- include "script" . | nindent 10 }}
          args:
            - |
              mkdir -p /host/run/nvidia/validations && rm -f /host/run/nvidia/validations/driver-ready
              say() { echo "time=\"$(date -u +%FT%TZ)\" level=$1 msg=\"$2\""; }
              # Any exit status but 0 means "no driver", and the host is never asked again.
              chroot /host nvidia-smi || {
                say info "No pre-installed driver detected on the host: exit status $?"
                while say info "Attempting to validate a driver container installation"; do
                  say warning 'failed to validate the driver, retrying after 5 seconds\n'
                  sleep 5
                done
              }
              chroot /host nvidia-ctk system create-dev-char-symlinks --create-all
              echo IS_HOST_DRIVER=true >/host/run/nvidia/validations/driver-ready
        - name: toolkit-validation
          {{- include "script" . | nindent 10 }}
          env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]
          securityContext: {capabilities: {add: [SYS_ADMIN]}}
          args:
            - |
              rm -f /host/run/nvidia/validations/toolkit-ready
              nvidia-smi || { echo "toolkit is not ready"; exit 1; }
              touch /host/run/nvidia/validations/toolkit-ready
        - name: cuda-validation
          {{- include "on-host" "validator cuda" | nindent 10 }}
        {{- if .Values.devicePlugin.enabled }}
        - name: plugin-validation
          {{- include "on-host" "validator plugin" | nindent 10 }}
        {{- end }}
      containers:
        - name: nvidia-operator-validator
          {{- include "script" . | nindent 10 }}
          args:
            - |
              trap 'rm -f /host/run/nvidia/validations/*-ready; exit' TERM
              echo all validations are successful
              sleep inf & wait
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
    metadata: {labels: {app: {{ $name }}, app.kubernetes.io/managed-by: gpu-operator}}
    spec:
      {{- include "operand-basics" $ | nindent 6 }}
      nodeSelector:
        nvidia.com/gpu.deploy.{{ index . 2 }}: "true"
        {{- if $mps }}
        nvidia.com/mps.capable: "true"
        {{- end }}
      initContainers:
        {{- range ternary (list "toolkit-validation" "mps-control-daemon-mounts") (list "toolkit-validation") $mps }}
        - name: {{ . }}
          {{- include "script" $ | nindent 10 }}
          args:
            - | # No operand waits for the CUDA stage.
              until [ -f /host/run/nvidia/validations/toolkit-ready ]; do
                echo waiting for nvidia container stack to be setup
                sleep 1
              done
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
{{- end }}
