package install_test

import (
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func allowed(s *scenario.Scenario, user string, action authorizationv1.ResourceAttributes) bool {
	s.T.Helper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &action}}
	s.Create(review)
	return review.Status.Allowed
}

func expectLeastPrivilege(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	const (
		inference = "inference.networking.k8s.io"
		gateway   = "gateway.networking.k8s.io"
		admission = "admissionregistration.k8s.io"
	)
	writes, reads := []string{"create", "update", "patch", "delete", "deletecollection"}, []string{"get", "list", "watch"}
	for _, right := range []struct {
		want                             bool
		verbs                            []string
		group, resource, namespace, name string
	}{
		{true, []string{"patch"}, inference, "inferencepools", s.Namespace, ""},
		{false, []string{"create", "delete", "deletecollection"}, inference, "inferencepools", s.Namespace, ""},
		{false, writes, gateway, "httproutes", s.Namespace, ""},
		{false, writes, gateway, "grpcroutes", s.Namespace, ""},
		{false, writes, gateway, "referencegrants", s.Namespace, ""},
		{true, reads, "", "secrets", namespace, names.WebhookSecret},
		{false, reads, "", "secrets", namespace, "other"},
		{false, reads, "", "secrets", s.Namespace, names.WebhookSecret},
		{false, reads, "", "secrets", "", ""},
		{true, []string{"patch"}, admission, "validatingwebhookconfigurations", "", names.WebhookConfiguration},
		{false, []string{"create", "delete"}, admission, "validatingwebhookconfigurations", "", names.WebhookConfiguration},
		{false, writes, admission, "validatingwebhookconfigurations", "", "other"},
		{false, writes, admission, "mutatingwebhookconfigurations", "", "other"},
		{false, writes, "", "pods", namespace, ""},
		{false, writes, "apps", "deployments", namespace, names.Deployment},
		{false, writes, "apiextensions.k8s.io", "customresourcedefinitions", "", ""},
	} {
		for _, verb := range right.verbs {
			action := authorizationv1.ResourceAttributes{Verb: verb, Group: right.group, Resource: right.resource, Namespace: right.namespace, Name: right.name}
			s.Expect(allowed(s, "system:serviceaccount:"+namespace+":"+names.ServiceAccount, action)).To(Equal(right.want), "%+v", action)
		}
	}
}
