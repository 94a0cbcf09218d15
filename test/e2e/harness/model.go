package harness

import (
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// Model names the objects of one served model. The pool, the route and the model servers have
// the model's name, and all that belongs to the picker has that name with "-picker" added.
type Model struct {
	// Route is nil for a model that was deployed WithoutRoute.
	Route   *gatewayv1.HTTPRoute
	Pool    *inferencev1.InferencePool
	Servers *appsv1.Deployment

	PickerService  *corev1.Service
	Picker         *appsv1.Deployment
	ConfigMap      *corev1.ConfigMap
	ServiceAccount *corev1.ServiceAccount
	Role           *rbacv1.Role
	RoleBinding    *rbacv1.RoleBinding
}

// Links returns all that the model's route needs, apart from its Gateway.
func (m *Model) Links() []client.Object {
	return []client.Object{m.Pool, m.Servers, m.PickerService, m.Picker, m.ConfigMap, m.ServiceAccount, m.Role, m.RoleBinding}
}

// ModelChart is the chart that every model is made from.
var ModelChart = chartPath("model")

// ModelOption changes how a model is deployed.
type ModelOption func(*modelOptions)

type modelOptions struct {
	withoutHelm, withoutRoute bool
	// values are assignments for Helm's --set.
	values []string
}

// WithoutHelm applies the model's objects with kubectl, so that they belong to no release.
func WithoutHelm(o *modelOptions) { o.withoutHelm = true }

// WithoutRoute leaves the route out. Scenario.Route adds one from outside the release.
func WithoutRoute(o *modelOptions) { o.withoutRoute = true }

// WithValues passes assignments to Helm's --set. The chart's values.yaml says what there is.
func WithValues(values ...string) ModelOption {
	return func(o *modelOptions) { o.values = append(o.values, values...) }
}

// WithPoolwardenPicker runs `poolwarden picker`, which goes on serving a held pool, in place of the upstream one.
func WithPoolwardenPicker(o *modelOptions) {
	o.values = append(o.values, "pickerImage=localhost/poolwarden:e2e", "pickerArgs={picker}")
}

// Deploy installs a model as a Helm release of that name, and waits until it is ready.
func (s *Scenario) Deploy(name string, options ...ModelOption) *Model {
	s.T.Helper()
	model := s.Launch(name, options...)
	s.AwaitReady(model)
	return model
}

// Launch is Deploy without the wait, so that several models can start at once.
func (s *Scenario) Launch(name string, options ...ModelOption) *Model {
	s.T.Helper()
	var o modelOptions
	for _, option := range options {
		option(&o)
	}
	flags := []string{fmt.Sprint("--set=route=", !o.withoutRoute)}
	for _, value := range o.values {
		flags = append(flags, "--set", value)
	}
	if o.withoutHelm {
		s.Run("kubectl", "apply", "--filename", s.Render(name, flags...))
	} else {
		s.Run("helm", append([]string{"install", name, ModelChart}, flags...)...)
	}

	model := s.Model(name)
	if o.withoutRoute {
		model.Route = nil
	}
	return model
}

// Render writes a model's manifests to model.yaml in a new directory, and returns that file's path.
func (s *Scenario) Render(name string, helmFlags ...string) string {
	s.T.Helper()
	manifests := s.Run("helm", append([]string{"template", name, ModelChart}, helmFlags...)...)
	path := filepath.Join(s.T.TempDir(), "model.yaml")
	s.Expect(os.WriteFile(path, []byte(manifests), 0o600)).To(Succeed())
	return path
}

// Model names the objects of a model, and creates none.
func (s *Scenario) Model(name string) *Model {
	own, picker := s.named(name), s.named(name+"-picker")
	return &Model{
		Route:          &gatewayv1.HTTPRoute{ObjectMeta: own},
		Pool:           &inferencev1.InferencePool{ObjectMeta: own},
		Servers:        &appsv1.Deployment{ObjectMeta: own},
		PickerService:  &corev1.Service{ObjectMeta: picker},
		Picker:         &appsv1.Deployment{ObjectMeta: picker},
		ConfigMap:      &corev1.ConfigMap{ObjectMeta: picker},
		ServiceAccount: &corev1.ServiceAccount{ObjectMeta: picker},
		Role:           &rbacv1.Role{ObjectMeta: picker},
		RoleBinding:    &rbacv1.RoleBinding{ObjectMeta: picker},
	}
}

// LaunchServers installs a release of model servers alone, which join the pool of another release.
func (s *Scenario) LaunchServers(name, pool string) *appsv1.Deployment {
	s.T.Helper()
	return s.Launch(name, WithoutRoute, WithValues("pool=false", "model="+pool)).Servers
}

// AwaitReady waits until each model's Pods are ready, and the operator has seen that.
func (s *Scenario) AwaitReady(models ...*Model) {
	s.T.Helper()
	for _, model := range models {
		s.AwaitRollout(model.Servers, model.Picker)
		s.AwaitCondition(model.Pool, v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	}
}
