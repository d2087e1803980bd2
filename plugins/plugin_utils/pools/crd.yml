---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.baremetal.gpu
spec:
  group: baremetal.gpu
  scope: Cluster
  names: {kind: NodePool, plural: nodepools, singular: nodepool, shortNames: [gpupool]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Active, type: string, jsonPath: .status.nodeConfiguration.driverVersion}
        - {name: Pending, type: string, jsonPath: .status.pendingNodeConfiguration.driverVersion}
        - {name: Nodes, type: integer, jsonPath: .status.nodes.total}
        - {name: Up-to-date, type: integer, jsonPath: .status.nodes.upToDate}
        - {name: Rollout, type: string, jsonPath: .status.rollout.state}
        - {name: Validated, type: string, jsonPath: '.status.conditions[?(@.type=="Validated")].status'}
        - name: Requires-reconfiguration
          type: string
          jsonPath: '.status.conditions[?(@.type=="NodeReconfigurationRequired")].status'
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Unfinished, type: string, jsonPath: .status.progress.summary}
      schema:
        openAPIV3Schema:
          type: object
          description: A pool of GPU hosts. Ansible writes it; edit the inventory or the manifest, not this object.
          properties:
            spec:
              type: object
              properties:
                gpu:
                  type: object
                  properties:
                    version: {type: string, description: A driver branch or version.}
                    moduleFlavour: {type: string}
                    toolkitVersion: {type: string}
                nodeConfigurationUpdateStrategy:
                  type: object
                  properties:
                    type: {type: string, enum: [Manual, OnSpecUpdate, Always]}
            status:
              # status.format versions it, so a new field needs no new schema.
              type: object
              x-kubernetes-preserve-unknown-fields: true
