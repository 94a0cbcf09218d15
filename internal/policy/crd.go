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
	inUse := 0
	var protected []kinds.Ref
	for _, u := range pools {
		if u.InUse() {
			inUse++
		}
		if u.InUse() && p.Protects(u) {
			protected = append(protected, u.Target.Ref)
		}
	}
	switch {
	case inUse == 0 || crd.Terminating():
		return Verdict{Outcome: Allow}
	case len(protected) == 0 || CRDExempt(crd):
		return Verdict{Outcome: Allow, Unprotected: true, Warnings: []string{
			fmt.Sprintf("Deleting this CRD deletes every pool, and that includes %s in use.", text.Count(inUse, "pool")),
		}}
	}
	slices.SortFunc(protected, kinds.Compare)
	lines := []string{fmt.Sprintf("deleting this CRD deletes every pool, and that includes %s in use:", text.Count(len(protected), "protected pool"))}
	return refuseCRD(crd, append(lines, text.Indent(text.FirstFew(protected))...)...)
}

// DeletePoolUsageCRD admits a delete of poolwarden's own CRD, and warns of what goes with it.
func DeletePoolUsageCRD(g graph.Graph) Verdict {
	var shadows []kinds.Ref
	for _, service := range g.List(graph.Source{Kind: kinds.ServiceKind}) {
		if service.Meta().Role == v1alpha1.RoleShadow {
			shadows = append(shadows, service.Meta().Ref)
		}
	}
	if len(shadows) == 0 {
		return Verdict{Outcome: Allow}
	}
	return Verdict{Outcome: Allow, Warnings: []string{
		fmt.Sprintf("Deleting this CRD deletes %s, which the PoolUsages own. Whatever sends requests to one loses them.", text.Count(len(shadows), "shadow Service")),
		"They come back if the CRD is installed again while the operator runs.",
	}}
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
