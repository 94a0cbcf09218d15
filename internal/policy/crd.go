package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// CRDExempt reports whether the InferencePool CRD may be deleted whatever is in use.
func CRDExempt(crd kinds.Object) bool {
	return crd.Terminating() || (crd.Protection != nil && annotated(*crd.Protection, "").Mode == v1alpha1.ModeNone)
}

// DeleteCRD decides a delete of the InferencePool CRD, which would give every
// pool a deletion timestamp without asking any webhook.
func (p Policy) DeleteCRD(crd kinds.Object, pools []graph.Usage) Verdict {
	var inUse []kinds.Ref
	for _, u := range pools {
		if p.Protects(u) && u.InUse() {
			inUse = append(inUse, u.Target.Ref)
		}
	}
	if len(inUse) == 0 || CRDExempt(crd) {
		return Verdict{Outcome: Allow}
	}
	slices.SortFunc(inUse, kinds.Compare)
	lines := []string{fmt.Sprintf("deleting this CRD deletes every pool, and that includes %s in use:", text.Count(len(inUse), "protected pool"))}
	lines = append(lines, text.Indent(text.FirstFew(inUse))...)
	return refuseCRD(crd, lines...)
}

// CRDUnconfirmed answers a delete of the CRD when the pools' users could not be read.
func CRDUnconfirmed(crd kinds.Object, cause error) Verdict {
	return refuseCRD(crd, "poolwarden could not tell whether any pool is in use: "+text.OneLine(cause.Error()))
}

func refuseCRD(crd kinds.Object, why ...string) Verdict {
	if crd.Protection != nil {
		if unknown := annotated(*crd.Protection, "the CRD").Warning; unknown != "" {
			why = append(why, unknown)
		}
	}
	return Verdict{Outcome: Refuse, Message: strings.Join(append(why,
		"To see who uses them:",
		"  kubectl poolwarden status -A",
		"To delete the CRD anyway, which cuts their traffic, first run:",
		fmt.Sprintf("  kubectl annotate --overwrite crd/%s %s=none", crd.Name, v1alpha1.ProtectionAnnotation),
	), "\n")}
}
