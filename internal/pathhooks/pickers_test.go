package pathhooks

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

func TestNamedPickersAreReadBackFromTheWebhooks(t *testing.T) {
	like := registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{}}
	pickers := make([]kinds.Ref, pickersPerWebhook+1)
	for i := range pickers {
		pickers[i] = kinds.ServiceKind.Ref("models", fmt.Sprintf("epp-%04d", i))
	}
	webhooks := append(Desired(like, []string{"models"}, "operator"), ForUnmarkedPickers(like, pickers)...)
	NewWithT(t).Expect(NamedPickers(webhooks)).To(Equal(pickers))
}
