package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// Severity says when a Finding refuses a request.
type Severity int

const (
	// Advice is only ever a warning.
	Advice Severity = iota
	// Mistake is a warning, or a refusal if references are enforced.
	Mistake
	// Fatal is always a refusal.
	Fatal
)

// Reasons for a Finding about a route. Those about a picker are the reasons of a PoolUsage's conditions.
const (
	ReasonPoolNotFound    = "PoolNotFound"
	ReasonPoolTerminating = "PoolTerminating"
	ReasonNotGranted      = "NotGranted"
	ReasonNearMiss        = "NearMiss"
)

// Finding is something wrong with one reference.
type Finding struct {
	// To is what the reference names, or was meant to.
	To       refs.Ref
	Reason   string
	Severity Severity
	// Problem and Fix are one line each.
	Problem, Fix string
}

// newFinding cleans both lines, because the name in a reference can be any text.
func newFinding(to refs.Ref, reason string, severity Severity, problem, fix string) *Finding {
	return &Finding{To: to, Reason: reason, Severity: severity, Problem: oneLine(problem), Fix: oneLine(fix)}
}

// Backend is what is known about one backend of a route.
type Backend struct {
	refs.Ref

	// Permitted is set within a namespace, or if a grant allows the reference.
	Permitted bool
	// Pool is the pool that it names, if that exists.
	Pool *refs.Pool
	// Service is the Service that it names, or its pool's picker, if that exists.
	Service *refs.Service
}

// CheckBackend judges a route's new reference to a pool or a Service.
func CheckBackend(route *refs.Route, b Backend) *Finding {
	pickerTerminating := b.Service != nil && b.Service.Terminating()
	switch {
	case b.Kind == refs.KindService:
		if b.Permitted && pickerTerminating && b.Service.Role == v1alpha1.RolePicker {
			return terminating(b.Ref, v1alpha1.ReasonPickerTerminating)
		}
		return nil
	case !b.Permitted:
		// This comes first so that the answer does not depend on what exists there.
		return newFinding(b.Ref, ReasonNotGranted, Mistake,
			fmt.Sprintf("No ReferenceGrant permits the reference to %s.", b.Ref),
			fmt.Sprintf("Create one in namespace %s, from %s in namespace %s, to %s (group %s).",
				b.Namespace, route.Kind, route.Namespace, b.Kind, inferencev1.GroupName))
	case b.Pool == nil:
		severity := Mistake
		if route.Release != nil {
			severity = Advice // Helm creates routes before pools
		}
		return newFinding(b.Ref, ReasonPoolNotFound, severity, fmt.Sprintf("%s does not exist.", b.Ref),
			"Create it, or check the name against: kubectl get inferencepools -n "+b.Namespace)
	case b.Pool.Terminating():
		return terminating(b.Ref, ReasonPoolTerminating)
	case pickerTerminating:
		return newFinding(b.Ref, v1alpha1.ReasonPickerTerminating, Mistake,
			fmt.Sprintf("The picker of %s, %s, is being deleted.", b.Ref, b.Service), restore(b.Service.Ref))
	default:
		return nil
	}
}

// CheckNearMiss gives the corrected text of a near miss.
func CheckNearMiss(miss refs.NearMiss) Finding {
	severity, problem := Mistake, fmt.Sprintf("has group %q and kind %q, so it does not name a pool.", miss.Group, miss.Kind)
	if miss.Group == refs.OldPoolGroup && miss.Kind == string(refs.KindPool) {
		// KServe still writes it.
		severity, problem = Advice, fmt.Sprintf("is in the old group %s, whose pools are not protected.", miss.Group)
	}
	name := oneLine(miss.Pool.Name)
	return *newFinding(miss.Pool, ReasonNearMiss, severity, fmt.Sprintf("The backend %q %s", name, problem),
		fmt.Sprintf("Write {group: %s, kind: %s, name: %s}.", inferencev1.GroupName, refs.KindPool, name))
}

// CheckPicker judges a pool's picker reference, unless the pool's old version,
// which may be nil, had the same. The Service is nil if it does not exist.
func CheckPicker(pool, old *refs.Pool, service *refs.Service) *Finding {
	var before refs.Picker
	if old != nil && old.Picker != nil {
		before = *old.Picker
	}
	switch {
	case pool.Picker == nil || *pool.Picker == before:
		return nil
	case service != nil && service.Terminating() && (before.Ref != service.Ref || before.Group != ""):
		return terminating(service.Ref, v1alpha1.ReasonPickerTerminating)
	default:
		return UnresolvedPicker(pool, service)
	}
}

// UnresolvedPicker says why a pool's picker reference does not resolve, or returns nil.
func UnresolvedPicker(pool *refs.Pool, service *refs.Service) *Finding {
	picker := pool.Picker
	if picker == nil {
		return nil
	}
	mistake := func(reason, problem, fix string) *Finding {
		return newFinding(picker.Ref, reason, Mistake, "The picker "+picker.String()+" "+problem, fix)
	}
	switch _, isService := pool.PickerService(); {
	case !isService:
		return mistake(v1alpha1.ReasonUnsupportedPicker, fmt.Sprintf("(group %q) is of an unsupported kind.", picker.Group),
			`Name a Service in endpointPickerRef: {group: "", kind: Service}.`)
	case service == nil:
		return mistake(v1alpha1.ReasonPickerNotFound, "does not exist.",
			"Create it, or check the name against: kubectl get services -n "+picker.Namespace)
	case service.ExternalName:
		return mistake(v1alpha1.ReasonPickerExternalName, "is of type ExternalName, which gateways must not use.",
			"Name a Service that selects the picker's Pods.")
	case !slices.Contains(service.Ports, picker.Port):
		return mistake(v1alpha1.ReasonPickerPortNotFound, fmt.Sprintf("has no port %d.", picker.Port),
			"Set endpointPickerRef.port.number to a port from: kubectl get "+picker.Arguments())
	default:
		return nil
	}
}

func terminating(target refs.Ref, reason string) *Finding {
	return newFinding(target, reason, Fatal, fmt.Sprintf("%s is being deleted, and takes no new references.", target), restore(target))
}

func restore(target refs.Ref) string {
	return "To undo that delete: kubectl poolwarden restore " + target.Arguments()
}

// MaxFindings is how many findings one answer reports.
const MaxFindings = 10

// WorstFirst orders findings so that cutting the list never hides a refusal.
func WorstFirst(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(b.Severity, a.Severity) })
}

// References answers a request with these findings, which come worst first, and
// so many more that were not checked. It lists as many as a client will be shown.
func (p Policy) References(findings []Finding, unchecked int) Verdict {
	verdict := Verdict{Outcome: Allow}
	var refusals []string
	listed, room := 0, warningsLimit-2*lineLimit // the rest is for the closing warnings
	for _, finding := range findings[:min(len(findings), MaxFindings)] {
		if room -= utf8.RuneCountInString(finding.Problem + finding.Fix); room < 0 {
			break
		}
		listed++
		if finding.Severity == Fatal || (finding.Severity == Mistake && p.EnforceReferences) {
			refusals = append(refusals, finding.Problem, finding.Fix)
		} else {
			verdict.Warnings = append(verdict.Warnings, finding.Problem, finding.Fix)
		}
	}
	if unlisted := len(findings) - listed + unchecked; unlisted > 0 {
		verdict.Warnings = append(verdict.Warnings, count(unlisted, "more reference")+" may be wrong. To check all: kubectl poolwarden check -f FILE")
	}
	if len(refusals) > 0 {
		verdict.Outcome, verdict.Message = Refuse, strings.Join(refusals, "\n")
	}
	return verdict
}

// ReferencesUnconfirmed is the warning for references that could not be read, and so are admitted.
func ReferencesUnconfirmed(cause error) string {
	return oneLine("poolwarden could not check every reference: " + cause.Error())
}
