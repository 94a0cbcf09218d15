apiVersion: v2
name: poolwarden
description: Keeps InferencePools and the rest of their serving paths from being deleted while routes use them.
type: application
# make dist sets both versions.
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.30.0-0"
