package graph

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// selection is a pool or a picker Service, with what its selector picks.
type selection struct {
	*workloads

	link     LinkName
	owner    kinds.Ref
	selector kinds.Labels
	// observed counts the owner's endpoints, if they were counted.
	observed *v1alpha1.EndpointCounts
	// servers can answer a request, and prefillers only help with one.
	servers, prefillers []Server
}

func (w *workloads) selection(link LinkName, owner kinds.Ref, selector kinds.Labels, observed *v1alpha1.EndpointCounts) selection {
	s := selection{workloads: w, link: link, owner: owner, selector: selector, observed: observed}
	for _, server := range w.selected(selector) {
		if server.OnlyPrefills() && link == ModelServerLink {
			s.prefillers = append(s.prefillers, server)
		} else {
			s.servers = append(s.servers, server)
		}
	}
	return s
}

// readiness returns the link that some server is ready, if that can be known.
func (s selection) readiness() []Link {
	link := Link{Name: s.link}
	for _, server := range slices.Backward(s.servers) {
		if server.Ready > 0 {
			link.HeldBy, link.Ready = server.Ref, link.Ready+server.Ready
		}
	}
	observed := ptr.Deref(s.observed, v1alpha1.EndpointCounts{})
	// Endpoints that no workload accounts for are the Pods of an owner of some other kind.
	unexplained := observed.Ready > 0 && !slices.ContainsFunc(s.prefillers, func(p Server) bool { return p.Ready > 0 })
	starting := slices.IndexFunc(s.servers, func(server Server) bool { return server.Replicas > 0 })
	switch searched := s.known && s.selector != ""; {
	case link.Ready > 0 || unexplained:
	case !searched && s.observed == nil && (!s.podsKnown || starting < 0):
		return nil
	case starting >= 0:
		link.Problem = s.notReady(s.servers[starting])
	case !searched || (observed.Total > 0 && len(s.prefillers) == 0):
		link.Problem = newProblem(v1alpha1.ReasonNoReadyReplicas, s.owner, fmt.Sprintf("%s has no ready endpoint.", s.owner), "See: kubectl poolwarden why "+s.owner.Arguments())
	case len(s.servers) > 0:
		idle := s.servers[0].Ref
		link.Problem = newProblem(v1alpha1.ReasonScaledToZero, idle, fmt.Sprintf("%s is scaled to 0, and %s has no other server.", idle, s.owner),
			"Unless an autoscaler will wake it: kubectl scale "+idle.Arguments()+" --replicas=1")
	default:
		link.Problem = s.matchesNothing()
	}
	return []Link{link}
}

func (s selection) notReady(server Server) *Problem {
	message := fmt.Sprintf("%s has no ready replica, and %s has no other that is ready.", server.Ref, s.owner)
	for _, pod := range running([]Server{server}) {
		if pod.Trouble != "" {
			message += fmt.Sprintf(" %s: %s", pod.Ref, pod.Trouble)
			break
		}
	}
	return newProblem(v1alpha1.ReasonNoReadyReplicas, server.Ref, message,
		fmt.Sprintf("Wait if it is starting, or see: kubectl describe pods -n %s -l %s", text.ShellWord(s.owner.Namespace), text.ShellWord(s.selector.String())))
}

func (s selection) matchesNothing() *Problem {
	message := fmt.Sprintf("The selector %s of %s matches no workload.", s.selector, s.owner)
	if len(s.prefillers) > 0 {
		message = fmt.Sprintf("The selector %s of %s matches only servers that prefill, such as %s.", s.selector, s.owner, s.prefillers[0].Ref)
	} else if nearest, label := s.nearest(); nearest != nil {
		has := "has no label " + label.Key()
		if value, found := nearest.Labels.Map()[label.Key()]; found {
			has = fmt.Sprintf("has %s=%s", label.Key(), value)
		}
		message += fmt.Sprintf(" The nearest is %s, which %s.", nearest.Ref, has)
	}
	return newProblem(v1alpha1.ReasonSelectorMatchesNothing, s.owner, message, "Deploy the servers, or make the selector and their labels agree.").absent()
}

// nearest returns the workload that comes closest to the selector, and a label that it lacks.
func (s selection) nearest() (nearest *kinds.Workload, lacks kinds.Labels) {
	best := 0
	for _, workload := range s.all {
		score, unmatched := 0, workload.Unmatched(s.selector)
		for label := range s.selector.Each() {
			score += workload.Labels.Likeness(label)
		}
		if len(unmatched) > 0 && (score > best || (score == best && nearest != nil && kinds.Compare(workload.Ref, nearest.Ref) < 0)) {
			nearest, lacks, best = workload, unmatched[0], score
		}
	}
	return nearest, lacks
}
