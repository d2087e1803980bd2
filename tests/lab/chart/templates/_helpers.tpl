{{/* The pod image has no gRPC or TLS library, so the lab's programs run in the host's root. */}}
{{- define "on-host" -}}
image: lab.invalid/pod:1
imagePullPolicy: Never
command:
  - sh
  - -c
  - |
    account=/var/run/secrets/kubernetes.io/serviceaccount
    export TOKEN="$(cat $account/token)" AUTHORITY="$(cat $account/ca.crt)" NAMESPACE="$(cat $account/namespace)"
    exec chroot /host /usr/lib/lab/guest/bin/run operator.{{ . }}
env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
volumeMounts: [{name: host, mountPath: /host}]
{{- end }}

{{- define "pod-basics" -}}
serviceAccountName: gpu-operator
hostNetwork: true
terminationGracePeriodSeconds: 1
volumes: [{name: host, hostPath: {path: /}}]
{{- end }}

{{- define "operand-basics" -}}
{{ include "pod-basics" . }}
runtimeClassName: {{ .Values.operator.runtimeClass }}
priorityClassName: system-node-critical
tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
{{- end }}

{{- define "script" -}}
image: lab.invalid/pod:1
imagePullPolicy: Never
volumeMounts: [{name: host, mountPath: /host}]
command: [sh, -c]
{{- end }}
