package graph

import (
	"fmt"
	"slices"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// modelLinks judges a pool's model servers.
func (w walker) modelLinks(pool *kinds.Pool) []Link {
	selection := w.workloadsIn(pool.Namespace).selection(ModelServerLink, pool.Ref, pool.Selector, pool.Observed)
	instances := running(selection.servers)
	if len(instances) == 0 {
		return selection.readiness()
	}
	targets := pool.TargetPorts()
	active := Link{Name: ActivePortLink}
	if !slices.ContainsFunc(instances, func(i *kinds.Workload) bool { return i.ActivePorts == nil || overlap(*i.ActivePorts, targets) }) {
		active.Problem = newProblem(v1alpha1.ReasonNoActivePort, instances[0].Ref,
			fmt.Sprintf("%s has the active ports %v, and %s targets %v.", instances[0].Ref, *instances[0].ActivePorts, pool.Ref, targets),
			"List a target port in the annotation "+kinds.ActivePortsAnnotation+".")
	}
	return append(selection.readiness(), active, declaredPortLink(ModelPortLink, pool.Ref, targets, instances))
}

func declaredPortLink(name LinkName, owner kinds.Ref, targets []int32, instances []*kinds.Workload) Link {
	for _, instance := range instances {
		if instance.Ports != nil && len(targets) > 0 && !overlap(instance.Ports, targets) {
			problem := newProblem(v1alpha1.ReasonPortNotDeclared, instance.Ref, fmt.Sprintf("%s declares the ports %v, and %s targets %v.", instance.Ref, instance.Ports, owner, targets),
				"Target the port that it listens on, or declare that one.")
			problem.Suspicion = true
			return Link{Name: name, Problem: problem}
		}
	}
	return Link{Name: name}
}

func overlap(a, b []int32) bool {
	return slices.ContainsFunc(a, func(port int32) bool { return slices.Contains(b, port) })
}
