pool: llama
route: true
