# Which parts the release holds. The pool comes with its picker.
route: true
pool: true
servers: true

# The pool that the model servers join, if it is not the release's own.
model: ""
# How many model servers there are, and their arguments.
replicas: 1
serverArgs: []

# The picker's image, and the arguments that come before its flags.
pickerImage: localhost/lwepp:e2e
pickerArgs: []
# The pool that the picker serves, if it is not the release's own.
pickerPool: ""
pickerStrategy: RollingUpdate
# These two have the picker's name, unless they are given another.
configMapName: ""
roleBindingName: ""
