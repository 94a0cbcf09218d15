package harness

import (
	"os"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

// OperatorNamespace is where the README installs the operator.
const OperatorNamespace = "poolwarden-system"

const (
	operatorRelease  = "poolwarden"
	operatorSelector = "app.kubernetes.io/name=poolwarden"

	// The values of the README's install command, for each of the two versions.
	currentValues  = "image.repository=localhost/poolwarden,image.tag=e2e,defaultProtection=strict"
	releasedValues = "image.repository=localhost/poolwarden,image.tag=released"
)

var currentChart = controlplane.Path("config", "chart")

// Operator returns an object that names the operator's Deployment.
func Operator() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: OperatorNamespace, Name: "poolwarden"}}
}

// PathWebhooks returns an object that names the second webhook configuration, which the operator fills in.
func PathWebhooks() *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "poolwarden-paths"}}
}

// UpgradeOperator upgrades to the working tree as the install guide says, with more Helm arguments if any.
func (s *Scenario) UpgradeOperator(args ...string) {
	s.T.Helper()
	s.changeOperator(append([]string{"upgrade", operatorRelease, currentChart, "--reset-then-reuse-values", "--set=image.tag=e2e"}, args...)...)
	s.awaitOperator()
}

// RollBackOperator returns to the revision before the last upgrade.
func (s *Scenario) RollBackOperator() {
	s.T.Helper()
	s.changeOperator("rollback", operatorRelease)
	s.awaitOperator()
}

// UninstallOperator removes the operator, if it is installed. The next scenario installs it again.
func (s *Scenario) UninstallOperator() {
	s.T.Helper()
	s.changeOperator("uninstall", operatorRelease, "--ignore-not-found")
}

func (s *Scenario) installReleasedOperator() {
	s.T.Helper()
	chart := os.Getenv("E2E_RELEASED_CHART")
	s.Expect(chart).To(BeADirectory(), "make e2e sets $E2E_RELEASED_CHART")
	s.changeOperator("install", operatorRelease, chart, "--create-namespace", "--set", releasedValues)
	s.awaitOperator()
}

// ensureCurrentOperator installs the working tree, in place of whatever an earlier test has left.
func (s *Scenario) ensureCurrentOperator() {
	s.T.Helper()
	s.cluster.operatorMu.Lock()
	defer s.cluster.operatorMu.Unlock()
	if s.cluster.operatorIsCurrent {
		return
	}
	// An image keeps its tag from run to run. The annotation replaces the Pods of an earlier run all the same.
	s.Expect(s.cluster.helm(s.T.Context(), OperatorNamespace, "upgrade", "--install", operatorRelease, currentChart,
		"--create-namespace", "--reset-values", "--set", currentValues, "--set", "podAnnotations.installed-for="+s.Namespace)).To(Succeed())
	s.awaitOperator()
	s.cluster.operatorIsCurrent = true
}

func (s *Scenario) changeOperator(helmArgs ...string) {
	s.T.Helper()
	s.cluster.operatorMu.Lock()
	defer s.cluster.operatorMu.Unlock()
	s.cluster.operatorIsCurrent = false
	s.Expect(s.cluster.helm(s.T.Context(), OperatorNamespace, helmArgs...)).To(Succeed())
}

// awaitOperator waits until only the new Pods are left and the API server reaches them.
func (s *Scenario) awaitOperator() {
	s.T.Helper()
	s.AwaitRollout(Operator())
	s.Expect(s.Cluster.WaitForWebhooks(s.T.Context())).To(Succeed())
}
