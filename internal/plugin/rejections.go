package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/manifest"
	"github.com/poolwarden/poolwarden/internal/text"
)

// Reasons for which the API server rejects a manifest.
const (
	reasonNoSuchVersion = "NoSuchVersion"
	reasonInvalidName   = "InvalidName"
	reasonOldFields     = "OldFields"
)

// Scheme has the whole Go types of the kinds whose API is compiled in.
var Scheme = sync.OnceValue(kube.NewScheme)

// Rejection is a manifest that the API server would not take as it is.
type Rejection struct {
	graph.Problem

	Position manifest.Position
}

func (in *Input) reject(entry Entry, reason, message, fix string) {
	in.Rejections = append(in.Rejections, Rejection{graph.Problem{Reason: reason, Object: entry.Ref, Message: message, Fix: fix}, entry.Source.Position})
}

func (in *Input) checkVersion(entry Entry) {
	// Another project's kind may well have a version that is not known here.
	if version := entry.Source.Version; !slices.Contains(entry.Kind.Versions, version) && Scheme().IsGroupRegistered(entry.Kind.Group) {
		in.reject(entry, reasonNoSuchVersion, fmt.Sprintf("%s has no version %s.", entry.Kind.GroupKind(), text.Quote(version)), "Write apiVersion: "+entry.Kind.APIVersion())
	}
}

func (in *Input) checkName(entry Entry, generated bool) {
	valid := apivalidation.NameIsDNSSubdomain
	if entry.Kind == kinds.ServiceKind || entry.Kind == kinds.NamespaceKind {
		valid = apivalidation.NameIsDNSLabel
	} else if entry.Kind.Group == rbacv1.GroupName {
		valid = func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	}
	if errs := valid(entry.Name, generated); len(errs) > 0 {
		in.reject(entry, reasonInvalidName, "The name is not valid: "+errs[0]+".", "Correct metadata.name, and the references to it.")
	}
	if errs := apivalidation.ValidateNamespaceName(entry.Namespace, false); len(errs) > 0 && !entry.Kind.ClusterScoped {
		in.reject(entry, reasonInvalidName, "The namespace is not valid: "+errs[0]+".", "Correct metadata.namespace.")
	}
}

// IsOldField reports whether an unknown field of a pool is one that the old group's pools have.
func IsOldField(node kinds.Node, field string) bool {
	pool, isPool := node.(*kinds.Pool)
	if !isPool || pool.Kind != kinds.PoolKind {
		return false
	}
	flatSelector := strings.HasPrefix(field, "spec.selector.") && len(pool.Spec.Selector.MatchLabels) == 0
	return flatSelector || slices.Contains([]string{"spec.extensionRef", "spec.targetPortNumber", "spec.endpointPickerRef.portNumber"}, field)
}

func (in *Input) checkOldFields(entry Entry, unknown []string) {
	if old := slices.DeleteFunc(unknown, func(field string) bool { return !IsOldField(entry.Node, field) }); len(old) > 0 {
		in.reject(entry, reasonOldFields, fmt.Sprintf("A v1 pool has no %s, as those of %s do.", text.Join(old), kinds.OldPoolGroup),
			"Write selector.matchLabels, targetPorts[].number, and endpointPickerRef with port.number.")
	}
}

// rejectMisspelledPool looks at an object that is not a v1 pool, and reports whether it was meant as one. Only those have targetPorts.
func (in *Input) rejectMisspelledPool(source manifest.Object, namespace string) bool {
	if !kinds.ResemblesPool(source.Kind.Group, source.Kind.Kind) {
		return false
	}
	var pool inferencev1.InferencePool
	if _, err := source.Decode(&pool); err != nil || len(pool.Spec.TargetPorts) == 0 {
		return false
	}
	in.reject(Entry{Ref: kinds.PoolKind.Ref(cmp.Or(pool.Namespace, namespace), pool.Name), Source: source}, v1alpha1.ReasonNearMiss,
		fmt.Sprintf("It has group %q and kind %q, so it is not a pool.", source.Kind.Group, source.Kind.Kind),
		fmt.Sprintf("Write apiVersion: %s and kind: %s.", kinds.PoolKind.APIVersion(), kinds.PoolKind))
	return true
}
