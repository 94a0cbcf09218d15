apiVersion: v2
name: model
description: A pool with its picker, its model servers and, optionally, its route.
version: 0.1.0
