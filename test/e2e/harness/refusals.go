package harness

import (
	"strings"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// What the operator says when it refuses to delete a pool or a picker Service, and to cut any other link.
const (
	inUseRefusal = "is in use"
	pathRefusal  = "is on a serving path"
)

// IsRefusal tells the operator's refusal from a failed call, and from a delete that it could not judge.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) && (strings.Contains(err.Error(), inUseRefusal) || strings.Contains(err.Error(), pathRefusal))
}

// AwaitGuard waits until a delete of each object would be refused. The guards reach a
// namespace only a moment after its first route, and until then they admit anything in silence.
func (s *Scenario) AwaitGuard(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Eventually(func() error {
			return s.Cluster.Client.Delete(s.T.Context(), object, client.DryRunAll)
		}).Should(MatchError(IsRefusal, "a refusal"), "a dry run of the delete of %T %s", object, object.GetName())
	}
}
