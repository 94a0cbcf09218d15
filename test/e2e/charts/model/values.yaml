# Whether the chart holds a route to the pool.
route: true
# How many model servers there are.
replicas: 1
# The picker's image, and the arguments that come before its flags.
pickerImage: localhost/lwepp:e2e
pickerArgs: []
