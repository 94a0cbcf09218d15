apiVersion: v2
name: gateway
description: The stand-in gateway, which serves the routes of every Gateway in the cluster.
version: 0.1.0
