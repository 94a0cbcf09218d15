apiVersion: v2
name: model
version: 0.1.0
