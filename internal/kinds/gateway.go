package kinds

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// A route's parent is a Gateway, or a ListenerSet that adds listeners to one.
var (
	GatewayKind = &Kind{
		Group: gatewayv1.GroupName, Name: "Gateway", Plural: "gateways", Versions: []string{"v1", "v1beta1"},
		Cached: true, Optional: true, Guard: Guard{OnDelete: always, OnEdit: specChanged},
	}
	ListenerSetKind = &Kind{
		Group: gatewayv1.GroupName, Name: "ListenerSet", Plural: "listenersets", Versions: []string{"v1"},
		Cached: true, Optional: true, Guard: Guard{OnDelete: always, OnEdit: specChanged},
	}
)

// Gateway summarizes a Gateway or a ListenerSet.
type Gateway struct {
	Object

	Listeners []gatewayv1.Listener
	// Extends is a ListenerSet's Gateway.
	Extends Ref
}

func init() {
	register(GatewayKind, &gatewayv1.Gateway{}, &gatewayv1.GatewayList{}, func(meta Object, gateway *gatewayv1.Gateway) *Gateway {
		return &Gateway{Object: meta, Listeners: gateway.Spec.Listeners}
	})
	register(ListenerSetKind, &gatewayv1.ListenerSet{}, &gatewayv1.ListenerSetList{}, func(meta Object, set *gatewayv1.ListenerSet) *Gateway {
		parent := set.Spec.ParentRef
		summary := &Gateway{Object: meta, Extends: GatewayKind.Ref(cmp.Or(string(ptr.Deref(parent.Namespace, "")), meta.Namespace), string(parent.Name))}
		for _, listener := range set.Spec.Listeners {
			summary.Listeners = append(summary.Listeners, gatewayv1.Listener(listener))
		}
		return summary
	})
}

// Edges implements Node.
func (g *Gateway) Edges() []Ref {
	if g.Extends.Kind == nil {
		return nil
	}
	return []Ref{g.Extends}
}

// Allows reports whether a listener takes a route. The route's namespace is nil if it is not known, and then passes any selector.
func (g *Gateway) Allows(route *Route, parent Parent, namespace *Namespace) bool {
	return slices.ContainsFunc(g.Listeners, func(listener gatewayv1.Listener) bool {
		allowed := ptr.Deref(listener.AllowedRoutes, gatewayv1.AllowedRoutes{})
		named := func(s Section) bool {
			return cmp.Or(s.Name, listener.Name) == listener.Name && cmp.Or(s.Port, listener.Port) == listener.Port
		}
		// A kind of another project reaches the gateway as a route that is generated from it.
		ofKind := len(allowed.Kinds) == 0 || route.Kind.Group != gatewayv1.GroupName ||
			slices.ContainsFunc(allowed.Kinds, func(k gatewayv1.RouteGroupKind) bool { return string(k.Kind) == route.Kind.Name })
		return ofKind && slices.ContainsFunc(parent.Sections, named) && sharesHost(listener.Hostname, route.Hostnames) &&
			g.admits(ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{}), route.Namespace, namespace)
	})
}

func (g *Gateway) admits(from gatewayv1.RouteNamespaces, name string, namespace *Namespace) bool {
	switch ptr.Deref(from.From, gatewayv1.NamespacesFromSame) {
	case gatewayv1.NamespacesFromAll:
		return true
	case gatewayv1.NamespacesFromSelector:
		selector, err := metav1.LabelSelectorAsSelector(from.Selector)
		return namespace == nil || (err == nil && selector.Matches(labels.Set(namespace.Labels.Map())))
	default:
		return name == g.Namespace
	}
}

func sharesHost(listener *gatewayv1.Hostname, route []gatewayv1.Hostname) bool {
	within := func(host, pattern gatewayv1.Hostname) bool {
		suffix, wildcard := strings.CutPrefix(string(pattern), "*")
		return host == pattern || (wildcard && strings.HasSuffix(string(host), suffix))
	}
	return listener == nil || len(route) == 0 ||
		slices.ContainsFunc(route, func(host gatewayv1.Hostname) bool { return within(host, *listener) || within(*listener, host) })
}
