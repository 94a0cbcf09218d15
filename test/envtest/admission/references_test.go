package admission

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

const corrected = "Write {group: inference.networking.k8s.io, kind: InferencePool, name: llama}"

// mistake is an object that draws a warning, and a refusal too if enforced.
type mistake struct {
	object   client.Object
	phrase   string
	enforced bool
}

func (s *story) mistakes() map[string]mistake {
	s.T.Helper()
	m, elsewhere := s.newModel(), s.NewNamespace().Name
	alias := fixture.Service(s.Namespace, "alias")
	alias.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "picker.example.com"}
	s.Create(m.service, m.pool, alias)

	written := func(group gatewayv1.Group, kind gatewayv1.Kind) client.Object {
		route := m.route.DeepCopy()
		backend := &route.Spec.Rules[0].BackendRefs[0]
		backend.Group, backend.Kind, backend.Port = &group, &kind, new(gatewayv1.PortNumber(80))
		return route
	}
	missing := fixture.Pool(s.Namespace, "missing", "")
	filtered := func(filter gatewayv1.HTTPRouteFilter, inBackend bool) client.Object {
		route := fixture.HTTPRoute(s.Namespace, "chat", m.service)
		if rule := &route.Spec.Rules[0]; inBackend {
			rule.BackendRefs[0].Filters = append(rule.BackendRefs[0].Filters, filter)
		} else {
			rule.Filters = append(rule.Filters, filter)
		}
		return route
	}
	auth := gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterExternalAuth, ExternalAuth: &gatewayv1.HTTPExternalAuthFilter{
		ExternalAuthProtocol: gatewayv1.HTTPRouteExternalAuthHTTPProtocol, HTTPAuthConfig: &gatewayv1.HTTPAuthConfig{}, BackendRef: fixture.Backend(missing),
	}}
	wrongPort, wrongKind := fixture.Pool(s.Namespace, "new", "epp"), fixture.Pool(s.Namespace, "new", "epp")
	wrongPort.Spec.EndpointPickerRef.Port.Number, wrongKind.Spec.EndpointPickerRef.Kind = 80, "Deployment"

	const notFound = "/missing does not exist"
	return map[string]mistake{
		"missing pool":           {fixture.HTTPRoute(s.Namespace, "chat", missing), notFound, true},
		"in a GRPCRoute":         {fixture.GRPCRoute(s.Namespace, "chat", missing), notFound, true},
		"in a rule's mirror":     {filtered(mirror(fixture.Backend(missing)), false), notFound, true},
		"in a backend's mirror":  {filtered(mirror(fixture.Backend(missing)), true), notFound, true},
		"in external auth":       {filtered(auth, false), notFound, true},
		"in a Helm release":      {fixture.Annotated(fixture.HTTPRoute(s.Namespace, "chat", missing), "meta.helm.sh/release-name", "model"), notFound, false},
		"a name that is no name": {fixture.HTTPRoute(s.Namespace, "chat", fixture.Pool(s.Namespace, "a\x1b[2J\n?b#", "")), "/a [2J ?b# does not exist", true},
		"no grant":               {fixture.HTTPRoute(elsewhere, "chat", m.pool), "Create one in namespace " + s.Namespace + ", from HTTPRoute in namespace " + elsewhere, true},
		"no group":               {written("", "InferencePool"), corrected, true},
		"no kind":                {written("inference.networking.k8s.io", "Service"), corrected, true},
		"letter case":            {written("inference.networking.k8s.io", "inferencepool"), corrected, true},
		"old group":              {written("inference.networking.x-k8s.io", "InferencePool"), corrected, false},
		"missing picker":         {fixture.Pool(s.Namespace, "new", "missing"), notFound, true},
		"ExternalName picker":    {fixture.Pool(s.Namespace, "new", "alias"), "is of type ExternalName", true},
		"picker's port":          {wrongPort, "has no port 80", true},
		"picker's kind":          {wrongKind, "unsupported kind", true},
	}
}

func mirror(backend gatewayv1.BackendObjectReference) gatewayv1.HTTPRouteFilter {
	return gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterRequestMirror, RequestMirror: &gatewayv1.HTTPRequestMirrorFilter{BackendRef: backend}}
}

func TestMistakesDrawWarnings(t *testing.T) {
	s := together(t)
	for name, mistake := range s.mistakes() {
		t.Log(name)
		s.warned(s.alice.create(mistake.object, client.DryRunAll), mistake.phrase)
	}
}

func TestEnforceRefusesMistakes(t *testing.T) {
	s := alone(t)
	old := fixture.Pool(s.Namespace, "dangling", "missing")
	old.Finalizers = []string{"example.com/other"}
	oldRoute := fixture.HTTPRoute(s.Namespace, "dangling", fixture.Pool(s.Namespace, "gone", ""))
	s.Create(old, oldRoute)
	s.serve(controlplane.OperatorOptions{Args: []string{"--reference-validation=enforce"}})

	for name, mistake := range s.mistakes() {
		t.Log(name)
		if a := s.alice.create(mistake.object, client.DryRunAll); mistake.enforced {
			s.refused(a, mistake.phrase)
		} else {
			s.warned(a, mistake.phrase)
		}
	}

	t.Log("an old mistake blocks no edit")
	s.silent(s.alice.retarget(oldRoute, append(fixture.Rules(fixture.Pool(s.Namespace, "llama", "")), oldRoute.Spec.Rules...)))
	s.silent(s.alice.patch(old, `{"metadata":{"labels":{"team":"a"}}}`))
	s.silent(s.alice.patch(old, `{"spec":{"targetPorts":[{"number":8001}],"endpointPickerRef":{"failureMode":"FailOpen"}}}`))
	s.AwaitFinalizer(old)
	s.silent(s.alice.delete(old))
	s.silent(s.alice.patch(old, dropFinalizers))
	s.AwaitGone(old)

	t.Log("a chart installs, although Helm creates the route before the pool")
	release := newStory(t)
	release.says(release.helmApply("install"), "/llama does not exist")

	t.Run("Flux deploys a new model", fluxDeploysAModel)
	t.Run("Velero restores one", veleroRestoresAModel)
}

// Flux dry-runs every object against the old state, and then applies them, routes before pools.
func fluxDeploysAModel(t *testing.T) {
	s := newStory(t)
	m := s.newModel()
	for _, object := range []client.Object{m.service, m.route, m.pool} {
		object.SetLabels(map[string]string{"kustomize.toolkit.fluxcd.io/name": "models", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"})
	}
	for _, dryRun := range []string{"server", "none"} {
		s.Expect(s.run(s.manifest(m.service, m.route, m.pool), "kubectl", "apply", "--server-side", "--field-manager=kustomize-controller",
			"--validate=false", "--dry-run="+dryRun, "-f", "-")).To(ContainSubstring("The pool may follow"))
	}
	s.AwaitFinalizer(m.service, m.pool)
	s.refused(s.alice.delete(m.pool), "/chat")
}

// Velero keeps finalizers, and restores the kinds that it has no priority for in the order of their names.
func veleroRestoresAModel(t *testing.T) {
	s := newStory(t)
	velero, m := s.as("system:serviceaccount:velero:velero"), s.newModel()
	m.pool.Finalizers, m.service.Finalizers = []string{v1alpha1.Finalizer}, []string{v1alpha1.Finalizer}
	elsewhere := fixture.HTTPRoute(s.NewNamespace().Name, "elsewhere", m.pool)
	s.refused(velero.create(m.route.DeepCopy()), "/llama does not exist")
	for _, object := range []client.Object{m.route, elsewhere, m.pool, fixture.Grant(s.Namespace, "grant", elsewhere.Namespace), m.service} {
		object.SetLabels(map[string]string{"velero.io/backup-name": "nightly", "velero.io/restore-name": "nightly-1"})
		s.Expect(velero.create(object).err).NotTo(HaveOccurred())
	}
	s.AwaitCondition(m.service, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	s.AwaitFinalizer(m.service, m.pool)
	s.refused(s.alice.delete(m.pool), "/chat", "/elsewhere")
}

func TestAMissingGrantRevealsNothing(t *testing.T) {
	s := together(t)
	pool := fixture.Pool(s.NewNamespace().Name, "llama", "")
	before := s.alice.create(fixture.HTTPRoute(s.Namespace, "chat", pool), client.DryRunAll)
	s.warned(before, "No ReferenceGrant")
	s.Create(pool)
	s.Expect(s.alice.create(fixture.HTTPRoute(s.Namespace, "chat", pool), client.DryRunAll)).To(Equal(before))

	s.Create(fixture.Grant(pool.Namespace, "grant", s.Namespace))
	s.silent(s.alice.create(fixture.HTTPRoute(s.Namespace, "chat", pool)))
}

func TestNewReferencesToWhatIsBeingDeleted(t *testing.T) {
	s := together(t)
	m := s.deploy(s.newModel())
	s.setMode(v1alpha1.ModeHold, m.service, m.pool)

	s.Delete(m.service)
	s.AwaitCondition(m.service, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld) // so the cache has it
	s.refused(s.alice.create(fixture.Pool(s.Namespace, "new", "epp")), "/epp is being deleted", "kubectl poolwarden restore service/epp")
	s.refused(s.alice.create(fixture.HTTPRoute(s.Namespace, "new", m.pool, m.service)), "/epp is being deleted")
	s.warned(s.alice.create(fixture.HTTPRoute(s.Namespace, "new", m.pool), client.DryRunAll), "The picker of", "is being deleted")

	s.Delete(m.pool)
	s.AwaitCondition(m.pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
	s.refused(s.alice.create(fixture.GRPCRoute(s.Namespace, "new", m.pool)), "/llama is being deleted")
	s.silent(s.alice.retarget(m.route, append(fixture.Rules(m.pool), fixture.Rules(m.pool)...)))
	s.silent(s.alice.patch(m.pool, `{"metadata":{"labels":{"team":"a"}}}`))
}

func TestABackupIsRestoredInAnyOrder(t *testing.T) {
	for _, order := range []string{"spr", "srp", "psr", "prs", "rsp", "rps"} {
		t.Run(order, func(t *testing.T) {
			s := together(t)
			m := s.newModel()
			m.pool.Finalizers, m.service.Finalizers = []string{v1alpha1.Finalizer}, []string{v1alpha1.Finalizer}
			m.service.Labels = map[string]string{v1alpha1.RoleLabel: v1alpha1.RolePicker}
			objects := map[rune]client.Object{'s': m.service, 'p': m.pool, 'r': m.route}
			for _, letter := range order {
				s.Create(objects[letter])
			}
			s.AwaitCondition(m.service, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
			s.AwaitFinalizer(m.service, m.pool)
			s.refused(s.alice.delete(m.pool))
		})
	}
}
