{{- /* After gpu-operator v26.7.0: the chart's gpucluster.yaml and cleanup_gpucluster.yaml, and manifests/state-dra-*. */ -}}
{{- if .Values.gpuCluster.deployCR }}
{{- if .Values.clusterPolicy.deployCR }}
{{ fail "clusterPolicy.deployCR and gpuCluster.deployCR cannot both be true; only one CR can exist" }}
{{- end }}
apiVersion: nvidia.com/v1alpha1
kind: GPUCluster
metadata:
  name: gpu-cluster
  annotations: {helm.sh/resource-policy: keep}
spec: {{ pick .Values "draDriver" "dcgmExporter" | toJson }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gpu-operator-cleanup-gpucluster
  annotations: {helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: "hook-succeeded,before-hook-creation"}
spec:
  template:
    spec:
      {{- include "pod-basics" . | nindent 6 }}
      restartPolicy: OnFailure
      containers:
        - name: cleanup-gpucluster
          {{- include "on-host" "gpu_cluster clean-up" | nindent 10 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nvidia-dra-driver-kubelet-plugin}
spec:
  selector: {matchLabels: {app: nvidia-dra-driver-kubelet-plugin}}
  template:
    metadata: {labels: {app: nvidia-dra-driver-kubelet-plugin}}
    spec:
      {{- include "pod-basics" . | nindent 6 }}
      nodeSelector: {nvidia.com/gpu.deploy.dra-driver: "true"}
      initContainers:
        - name: driver-validation
          {{- include "script" . | nindent 10 }}
          args:
            - |
              chroot /host nvidia-smi >/dev/null || {
                echo "time=\"$(date -u +%FT%TZ)\" level=info msg=\"No pre-installed driver detected on the host: exit status $?\""
                sleep inf
              }
      containers:
        - name: gpus
          {{- include "on-host" "dra_plugin" | nindent 10 }}
{{- range list
  (list true "nvidia-dra-validator" "nvidia-operator-validator" "dra-validator")
  (list .Values.dcgmExporter.enabled "nvidia-dcgm-exporter-dra" "nvidia-dcgm-exporter-dra" "dcgm-exporter-dra")
}}
{{- if first . }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ index . 1 }}}
spec:
  selector: {matchLabels: {app: {{ index . 2 }}}}
  template:
    metadata: {labels: {app: {{ index . 2 }}}}
    spec:
      {{- include "pod-basics" $ | nindent 6 }}
      nodeSelector: {nvidia.com/gpu.deploy.{{ index . 3 }}: "true"}
      resourceClaims: [{name: gpu, resourceClaimTemplateName: admin-gpu}]
      initContainers:
        - name: gpu-validation
          {{- include "script" $ | nindent 10 }}
          args: [nvidia-smi -L]
          resources: {claims: [{name: gpu}]}
      containers:
        - name: {{ index . 1 }}
          {{- include "script" $ | nindent 10 }}
          args: [sleep inf]
{{- end }}
{{- end }}
{{- end }}
