---
# What the account of rbac.yml needs in addition, only in a cluster that hands out GPUs through DRA.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: baremetal-gpu-dra}
rules:
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: baremetal-gpu-dra}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: baremetal-gpu-dra}
subjects: [{kind: ServiceAccount, name: baremetal-gpu, namespace: kube-system}]
