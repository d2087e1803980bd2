---
# The real chart's names and defaults, for the few values that the stand-in follows.
driver:
  enabled: true
toolkit:
  enabled: true
cdi:
  enabled: true
  nriPluginEnabled: false
devicePlugin:
  enabled: true
  config: {create: false, name: "", default: "", data: {}}
dcgmExporter:
  enabled: true
gfd:
  enabled: true
mig:
  strategy: single
migManager:
  enabled: true
nfd:
  enabled: true
operator:
  runtimeClass: nvidia
  repository: nvcr.io/nvidia
  imagePullSecrets: []
clusterPolicy:
  deployCR: true
gpuCluster:
  deployCR: false
draDriver:
  computeDomains:
    enabled: true
