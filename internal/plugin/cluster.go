package plugin

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kube"
)

// These errors follow an answer that has been printed, and only set the exit code.
var (
	// ErrFindings means that a check or a plan found something.
	ErrFindings = errors.New("there are findings")
	// ErrIncomplete means that something unreadable could change the answer.
	ErrIncomplete = errors.New("the answer is incomplete")
)

// Settings are the operator's, as the caller gave them. What is empty is learned from the cluster.
type Settings struct {
	DefaultMode       v1alpha1.Mode
	OperatorNamespace string
}

// Cluster is a connection with the caller's rights.
type Cluster struct {
	Server   *kube.Server
	BuiltIn  kubernetes.Interface
	Dynamic  dynamic.Interface
	Mapper   meta.RESTMapper
	settings Settings
}

// Connect prepares the clients. It makes no request.
func Connect(config *rest.Config, mapper meta.RESTMapper, settings Settings) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // A View bounds its own reads.
	server, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	server.TrustNotFound = true
	builtIn, builtInErr := kubernetes.NewForConfig(config)
	dynamicClient, dynamicErr := dynamic.NewForConfig(config)
	return &Cluster{settings: settings, Server: server, BuiltIn: builtIn, Dynamic: dynamicClient, Mapper: mapper}, errors.Join(builtInErr, dynamicErr)
}
