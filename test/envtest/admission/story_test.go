package admission

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// story is a scenario with a person in it.
type story struct {
	*scenario.Scenario

	alice *user
}

func newStory(t *testing.T) *story {
	t.Helper()
	s := &story{Scenario: scenario.New(t, cluster)}
	s.alice = s.as("alice")
	return s
}

// user sends requests, one at a time, and keeps all of each answer.
type user struct {
	ctx      context.Context
	client   client.Client
	warnings controlplane.Warnings
}

type answer struct {
	err      error
	warnings []string
}

func (s *story) as(name string) *user {
	s.T.Helper()
	u := &user{ctx: s.T.Context()}
	var err error
	u.client, err = client.New(u.warnings.Collect(cluster.As(name, "system:masters")),
		client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
	s.Expect(err).NotTo(HaveOccurred())
	return u
}

func (u *user) heard(err error) answer { return answer{err, u.warnings.Take()} }

func (u *user) create(object client.Object, options ...client.CreateOption) answer {
	return u.heard(u.client.Create(u.ctx, object, options...))
}

func (u *user) delete(object client.Object, options ...client.DeleteOption) answer {
	return u.heard(u.client.Delete(u.ctx, object, options...))
}

func (u *user) patch(object client.Object, patch string, options ...client.PatchOption) answer {
	return u.heard(u.client.Patch(u.ctx, object, mergePatch(patch), options...))
}

// retarget replaces a route's rules.
func (u *user) retarget(route *gatewayv1.HTTPRoute, rules []gatewayv1.HTTPRouteRule) answer {
	changed := route.DeepCopy()
	changed.Spec.Rules = rules
	return u.heard(u.client.Patch(u.ctx, changed, client.MergeFrom(route)))
}

func mergePatch(text string) client.Patch { return client.RawPatch(client.Merge.Type(), []byte(text)) }

const dropFinalizers = `{"metadata":{"finalizers":null}}`

func (s *story) refused(a answer, phrases ...string) {
	s.T.Helper()
	s.Expect(a.err).To(MatchError(apierrors.IsForbidden, "Forbidden"), "warnings: %q", a.warnings)
	s.says(a.err.Error(), phrases...)
}

func (s *story) warned(a answer, phrases ...string) {
	s.T.Helper()
	s.Expect(a.err).NotTo(HaveOccurred())
	s.says(strings.Join(a.warnings, "\n"), phrases...)
}

func (s *story) silent(a answer) {
	s.T.Helper()
	s.Expect(a.err).NotTo(HaveOccurred())
	s.Expect(a.warnings).To(BeEmpty())
}

func (s *story) says(text string, phrases ...string) {
	s.T.Helper()
	for _, phrase := range phrases {
		s.Expect(text).To(ContainSubstring(phrase))
	}
}

// model is a picker Service, a pool, and a route to the pool.
type model struct {
	service *corev1.Service
	pool    *inferencev1.InferencePool
	route   *gatewayv1.HTTPRoute
}

func (s *story) newModel() model {
	pool := fixture.Pool(s.Namespace, "llama", "epp")
	return model{fixture.Service(s.Namespace, "epp"), pool, fixture.HTTPRoute(s.Namespace, "chat", pool)}
}

// deploy creates a model and waits until it is protected.
func (s *story) deploy(m model) model {
	s.T.Helper()
	s.Create(m.service, m.pool, m.route)
	s.AwaitFinalizer(m.service, m.pool)
	return m
}

func (s *story) setMode(mode v1alpha1.Mode, objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.silent(s.alice.patch(object, `{"metadata":{"annotations":{"`+v1alpha1.ProtectionAnnotation+`":"`+string(mode)+`"}}}`))
	}
}

// untouched checks that no delete of the objects was admitted.
func (s *story) untouched(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Expect(s.Refresh(object)).To(Succeed())
		s.Expect(object.GetDeletionTimestamp()).To(BeNil(), object.GetName())
	}
}

func (s *story) held(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Expect(s.Refresh(object)).To(Succeed())
		s.Expect(object.GetDeletionTimestamp()).NotTo(BeNil(), object.GetName())
		s.Expect(object.GetFinalizers()).To(ContainElement(v1alpha1.Finalizer))
	}
}

// run runs kubectl or helm in the story's namespace.
func (s *story) run(stdin, tool string, args ...string) (string, error) {
	return cluster.Run(s.T.Context(), stdin, tool, append([]string{"--namespace", s.Namespace}, args...)...)
}

func (s *story) manifest(objects ...client.Object) string {
	s.T.Helper()
	var documents []string
	for _, object := range objects {
		kind, err := cluster.Client.GroupVersionKindFor(object)
		s.Expect(err).NotTo(HaveOccurred())
		object = object.DeepCopyObject().(client.Object)
		object.GetObjectKind().SetGroupVersionKind(kind)
		document, err := yaml.Marshal(object)
		s.Expect(err).NotTo(HaveOccurred())
		documents = append(documents, string(document))
	}
	return strings.Join(documents, "---\n")
}

// counter scrapes a server, and adds up the series of a metric that have a label such as name="x".
func (s *story) counter(server *rest.Config, metric, label string) (sum float64) {
	s.T.Helper()
	clientset, err := kubernetes.NewForConfig(server)
	s.Expect(err).NotTo(HaveOccurred())
	text, err := clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(s.T.Context())
	s.Expect(err).NotTo(HaveOccurred())
	series := regexp.MustCompile(`^\S+?[{,]` + label + `.*} (\S+)`)
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, metric+"{") {
			continue
		}
		if match := series.FindStringSubmatch(line); match != nil {
			value, err := strconv.ParseFloat(match[1], 64)
			s.Expect(err).NotTo(HaveOccurred())
			sum += value
		}
	}
	return sum
}
