---
# The least that plan, doctor, reboot, reconcile, rollout, rollback and control need.
# site.yml and uninstall.yml also run Helm and create the NodePool CRD, which takes a cluster admin.
apiVersion: v1
kind: ServiceAccount
metadata: {name: baremetal-gpu, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: baremetal-gpu}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # delete is for immediate mode, and for a validator that has given up on a node since repaired.
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  # doctor.yml quotes a stuck validator.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [baremetal.gpu], resources: [nodepools], verbs: [list, create, update, delete]}
  - {apiGroups: [baremetal.gpu], resources: [nodepools/status], verbs: [update]}
  # plan.yml looks for workloads that select a driver version.
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: baremetal-gpu}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: baremetal-gpu}
subjects: [{kind: ServiceAccount, name: baremetal-gpu, namespace: kube-system}]
---
# It is made here so that the account need not be allowed to create ConfigMaps.
apiVersion: v1
kind: ConfigMap
metadata: {name: baremetal-gpu-slots, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: baremetal-gpu, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [baremetal-gpu-slots], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: baremetal-gpu, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: baremetal-gpu}
subjects: [{kind: ServiceAccount, name: baremetal-gpu, namespace: kube-system}]
---
# Kubernetes keeps the events of Nodes and NodePools in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: baremetal-gpu, namespace: default}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: baremetal-gpu, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: baremetal-gpu}
subjects: [{kind: ServiceAccount, name: baremetal-gpu, namespace: kube-system}]
