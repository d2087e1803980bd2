---
apiVersion: v2
name: gpu-operator
description: The lab's stand-in for NVIDIA's GPU Operator chart
version: v0.0.0
