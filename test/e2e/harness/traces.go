package harness

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kindsThatMayKeepTraces are not poolwarden's to clean up. Events expire, a Node lists
// its images, and Helm never removes the namespace that it creates.
var kindsThatMayKeepTraces = []string{"Event", "Node", "Namespace"}

// Traces returns Kind/name for each object in the cluster that mentions poolwarden.
// It searches every kind, so that it also finds what a later version begins to write.
func (s *Scenario) Traces() ([]string, error) {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(s.Cluster.Config, s.cluster.http)
	if err != nil {
		return nil, err
	}
	groups, err := api.ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	var traces []string
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		for _, resource := range group.APIResources {
			if slices.Contains(kindsThatMayKeepTraces, resource.Kind) {
				continue
			}
			found, err := s.tracesOf(metav1.TypeMeta{APIVersion: group.GroupVersion, Kind: resource.Kind})
			if err != nil {
				return nil, err
			}
			traces = append(traces, found...)
		}
	}
	return traces, nil
}

func (s *Scenario) tracesOf(kind metav1.TypeMeta) (traces []string, err error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.GroupVersionKind())
	// A kind that has gone since discovery has no objects.
	if err := s.Cluster.Client.List(s.T.Context(), &list); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	for _, object := range list.Items {
		// Kubernetes itself keeps a root certificate and a default ServiceAccount in the operator's namespace.
		object.SetNamespace("")
		text, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		if bytes.Contains(text, []byte("poolwarden")) {
			traces = append(traces, kind.Kind+"/"+object.GetName())
		}
	}
	return traces, nil
}
