apiVersion: v2
name: tenure
description: GPU allocation under contract. Tenure decides when and where GPU pods run.
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [gpu, scheduling, billing]
