apiVersion: v1
kind: ServiceAccount
metadata: {name: gpu-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpu-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: gpu-operator, namespace: {{ .Release.Namespace }}}]
{{- if .Values.clusterPolicy.deployCR }}
{{- /* The real chart has no RuntimeClass: its controller makes one, or takes over the one that k3s and RKE2 ship. */}}
{{- $class := lookup "node.k8s.io/v1" "RuntimeClass" "" .Values.operator.runtimeClass }}
{{- if or (not $class) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $class) }}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: {{ .Values.operator.runtimeClass }}}
handler: {{ .Values.operator.runtimeClass }}
{{- end }}
---
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
  annotations: {lab/chart-version: {{ .Chart.Version }}}
spec: {{ pick .Values "driver" "toolkit" "cdi" "devicePlugin" "operator" | toJson }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu-operator}
spec:
  selector: {matchLabels: {app: gpu-operator}}
  template:
    metadata: {labels: {app: gpu-operator}}
    spec:
      {{- include "pod-basics" . | nindent 6 }}
      containers:
        - name: gpu-operator
          {{- /* Only NVIDIA's own repository has the image. */}}
          {{- include "on-host" (ternary "gpu_cluster" "controller" .Values.gpuCluster.deployCR) | replace "lab.invalid" (ternary "lab.invalid" .Values.operator.repository (eq .Values.operator.repository "nvcr.io/nvidia")) | nindent 10 }}
{{- if .Values.nfd.enabled }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-feature-discovery-worker}
spec:
  selector: {matchLabels: {app: node-feature-discovery}}
  template:
    metadata: {labels: {app: node-feature-discovery}}
    spec:
      {{- include "pod-basics" . | nindent 6 }}
      containers:
        - name: worker
          {{- include "on-host" "feature_discovery" | nindent 10 }}
{{- end }}
