package kinds

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Referrer says where a kind keeps its references, each of which has the shape
// of a Gateway API backendRef. A path starts with "spec", and [] stands for every item of a list.
type Referrer struct {
	// Backends get a share of the requests.
	Backends []string
	// Mirrors get a copy, whose answer is thrown away.
	Mirrors []string
	// Authorizers are asked about every request. Advice never removes one, which would let everyone in.
	Authorizers []string
	// DefaultKind is what a reference with no kind names. Empty means a Service.
	DefaultKind string
	// ListsMayBeEmpty is set if the API is known to let advice remove the last item of a list.
	ListsMayBeEmpty bool
}

// sharesItem reports whether the list item that holds a path's reference may hold another backend too.
func (r *Referrer) sharesItem(path string) bool {
	item := path[:strings.LastIndexByte(path, ']')+1]
	return slices.ContainsFunc(r.Backends, func(other string) bool { return other != path && strings.HasPrefix(other, item) })
}

// referrerObject has a spec of any shape, because the paths into it are data.
type referrerObject = custom[map[string]any, struct {
	// Parents is decoded apart, so that a kind which means something else by it can still be read.
	Parents json.RawMessage `json:"parents"`
}]

// RegisterReferrer adds a kind that has a Referrer. Its objects are summarized as Routes.
func RegisterReferrer(kind *Kind) {
	kind.Cached, kind.Guard = true, Guard{OnDelete: isPinned, OnEdit: specChanged}
	registerCustom(kind, summarizeRoute)
}

// Referrers returns every kind of route.
func Referrers() []*Kind { return Where(func(kind *Kind) bool { return kind.Referrer != nil }) }

func summarizeRoute(meta Object, object *referrerObject) *Route {
	route, referrer := &Route{Object: meta}, meta.Kind.Referrer
	for role, paths := range [...][]string{backendRole: referrer.Backends, mirrorRole: referrer.Mirrors, authorizerRole: referrer.Authorizers} {
		for _, path := range paths {
			role := referenceRole(role)
			if role == backendRole && referrer.sharesItem(path) {
				role = fixedBackendRole
			}
			route.collect(role, object.Spec, strings.TrimPrefix(path, "spec."), Place{Pointer: "/spec"})
		}
	}
	route.mergeBackends()
	if slices.ContainsFunc(route.Backends, func(b Backend) bool { return b.Kind != ServiceKind }) {
		var spec struct {
			ParentRefs []gatewayv1.ParentReference `json:"parentRefs"`
			Hostnames  []gatewayv1.Hostname        `json:"hostnames"`
		}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Spec, &spec) == nil {
			var statuses []gatewayv1.RouteParentStatus
			_ = json.Unmarshal(object.Status.Parents, &statuses) // What cannot be read is no answer from a gateway.
			route.Hostnames = spec.Hostnames
			route.setParents(spec.ParentRefs, statuses)
		}
	}
	return route
}

type referenceRole int

const (
	backendRole referenceRole = iota
	mirrorRole
	authorizerRole
	// fixedBackendRole is a backend that cannot be removed without another.
	fixedBackendRole
)

// collect follows a path from a value, and adds the references at its end.
func (r *Route) collect(role referenceRole, value any, path string, at Place) {
	fields, _ := value.(map[string]any)
	if path == "" && fields != nil {
		r.add(role, fields, at)
		return
	}
	step, rest, _ := strings.Cut(path, ".")
	name, isList := strings.CutSuffix(step, "[]")
	items, _ := fields[name].([]any)
	switch {
	case fields[name] == nil, isList && len(items) == 0:
		// A rule with no backend may still answer, as a redirect does.
		r.OtherBackends = r.OtherBackends || (role == backendRole && at.Item > 0)
	case isList:
		for i, item := range items {
			pointer := at.Pointer + "/" + name + "/" + strconv.Itoa(i)
			r.collect(role, item, rest, Place{Pointer: pointer, Item: len(pointer), Among: len(items)})
		}
	default:
		r.collect(role, fields[name], rest, Place{Pointer: at.Pointer + "/" + name, Item: at.Item, Among: at.Among})
	}
}

func (r *Route) add(role referenceRole, reference map[string]any, at Place) {
	field := func(name string) string {
		value, _ := reference[name].(string)
		return value
	}
	group, kindName, namespace := field("group"), cmp.Or(field("kind"), r.Kind.Referrer.DefaultKind, ServiceKind.Name), cmp.Or(field("namespace"), r.Namespace)
	if role == authorizerRole || role == fixedBackendRole {
		at.Item = 0
	}
	at.Weight, _ = reference["weight"].(int64)
	// A JSON decoder gives one or the other type of number.
	zeroWeight := reference["weight"] == int64(0) || reference["weight"] == float64(0)
	if kind := Find(group, kindName); kind.isBackend() {
		r.Backends = append(r.Backends, Backend{
			Ref: kind.Ref(namespace, field("name")), ZeroWeight: zeroWeight, Needed: !zeroWeight && role != mirrorRole, Places: []Place{at},
		})
		return
	}
	r.OtherBackends = true
	if ResemblesPool(group, kindName) {
		r.NearMisses = append(r.NearMisses, NearMiss{Pool: PoolKind.Ref(namespace, field("name")), Group: group, Kind: kindName})
	}
}

// isBackend reports whether a route can use the kind, which may be nil.
func (k *Kind) isBackend() bool { return k == ServiceKind || slices.Contains(Pools(), k) }

// ResemblesPool reports whether a group and a kind that are not a pool's seem meant to be.
func ResemblesPool(group, kind string) bool {
	looksLikePool := strings.TrimSuffix(strings.ToLower(kind), "s") == "inferencepool"
	if group == PoolKind.Group || group == OldPoolGroup {
		return kind != "InferencePoolImport" // No other kind of these groups can be a backend.
	}
	group = strings.ToLower(group)
	return looksLikePool && (group == "" || strings.Contains(group, "networking") || strings.Contains(group, "k8s.io"))
}
