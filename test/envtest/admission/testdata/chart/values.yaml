pool: llama
route: true
aiGatewayRoute: false
