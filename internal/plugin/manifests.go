package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/internal/manifest"
	"github.com/poolwarden/poolwarden/internal/refs"
)

const kindCRD refs.Kind = "CustomResourceDefinition"

const helmResourcePolicy = "helm.sh/resource-policy"

// Manifests says which files to check.
type Manifests struct {
	Paths []string
	// Namespace is that of the objects that name none.
	Namespace string
	// NamespaceChosen is set if the caller gave it, and it is not just their default.
	NamespaceChosen bool
}

// entry is an object in a manifest, of a kind that matters here. At most one of its summaries is set.
type entry struct {
	refs.Ref

	position manifest.Position
	// defaulted is set if the manifest names no namespace.
	defaulted bool
	// kept is set if helm uninstall would leave it behind.
	kept bool

	route   *refs.Route
	pool    *refs.Pool
	service *refs.Service
	grant   *refs.Grant
}

// read returns the entries in order, and how many objects there are of all kinds.
func (m Manifests) read(stdin io.Reader) (entries []entry, total int, err error) {
	objects, err := manifest.ReadPaths(m.Paths, stdin)
	if err != nil {
		return nil, 0, err
	}
	if len(objects) == 0 {
		// A failed command at the head of a pipe must not pass for a clean result.
		return nil, 0, errors.New("the input holds no Kubernetes objects")
	}
	for _, o := range objects {
		e, err := entryOf(o, m.Namespace)
		if err != nil {
			return nil, 0, err
		}
		if e.Kind != "" {
			entries = append(entries, e)
		}
	}
	return entries, len(objects), nil
}

// entryOf leaves the kind empty for an object that does not matter here.
func entryOf(o manifest.Object, namespace string) (e entry, err error) {
	e.position = o.Position
	is := func(group string, kind refs.Kind) bool {
		alike := strings.EqualFold(o.Kind.Group, group) && strings.EqualFold(o.Kind.Kind, string(kind))
		if exact := (schema.GroupKind{Group: group, Kind: string(kind)}); alike && o.Kind != exact {
			err = fmt.Errorf("%s: there is no kind %s: letter case matters, as in %s", o.Position, o.Kind, exact)
		}
		return alike && err == nil
	}
	switch {
	case is(gatewayv1.GroupName, refs.KindHTTPRoute):
		e.route, err = decode(&e, o, namespace, &gatewayv1.HTTPRoute{}, refs.HTTPRouteOf)
	case is(gatewayv1.GroupName, refs.KindGRPCRoute):
		e.route, err = decode(&e, o, namespace, &gatewayv1.GRPCRoute{}, refs.GRPCRouteOf)
	case is(gatewayv1.GroupName, refs.KindGrant):
		e.grant, err = decode(&e, o, namespace, &gatewayv1.ReferenceGrant{}, refs.GrantOf)
	case is(inferencev1.GroupName, refs.KindPool):
		e.pool, err = decode(&e, o, namespace, &inferencev1.InferencePool{}, refs.PoolOf)
	case is(corev1.GroupName, refs.KindService):
		e.service, err = decode(&e, o, namespace, &corev1.Service{}, refs.ServiceOf)
	case is(corev1.GroupName, kindNamespace), is(apiextensionsv1.GroupName, kindCRD):
		var named metav1.PartialObjectMetadata
		err = o.Decode(&named)
		e.Ref, e.kept = refs.Ref{Kind: refs.Kind(o.Kind.Kind), Name: named.Name}, helmKeeps(&named)
	}
	return e, err
}

func decode[O metav1.Object, S any](e *entry, o manifest.Object, namespace string, into O, summarize func(O) *S) (*S, error) {
	if err := o.Decode(into); err != nil {
		return nil, err
	}
	if into.SetName(cmp.Or(into.GetName(), into.GetGenerateName())); into.GetName() == "" {
		return nil, fmt.Errorf("%s: the %s has no metadata.name", o.Position, o.Kind.Kind)
	}
	e.defaulted, e.kept = into.GetNamespace() == "", helmKeeps(into)
	into.SetNamespace(cmp.Or(into.GetNamespace(), namespace))
	into.SetDeletionTimestamp(nil) // a saved object may have one, which no apply would set
	e.Ref = refs.ObjectOf(refs.Kind(o.Kind.Kind), into).Ref
	return summarize(into), nil
}

// helmKeeps ignores letter case and spaces, as Helm does.
func helmKeeps(o metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(o.GetAnnotations()[helmResourcePolicy]), "keep")
}
