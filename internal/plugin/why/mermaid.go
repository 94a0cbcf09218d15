package why

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
)

// flowchart draws objects and the edges between them, each once.
type flowchart struct {
	page *output.Page
	// faults has the reason of each object's first problem.
	faults map[string]string
	ids    map[string]int
	edges  sets.Set[[2]int]
}

func (r *report) writeMermaid(p *output.Page) {
	f := flowchart{page: p, faults: map[string]string{}, ids: map[string]int{}, edges: sets.New[[2]int]()}
	for _, problem := range slices.Backward(r.Problems) {
		f.faults[problem.Object.String()] = problem.Reason
	}
	p.Linef("flowchart LR")
	p.Linef("  classDef problem stroke:#d00,stroke-width:3px")
	f.node(r.String())
	for _, a := range r.Gateways {
		f.edge(a.String(), a.Route.String(), a.State)
	}
	for _, b := range r.Backends {
		f.edge(b.Route.String(), b.String(), b.weights())
	}
	for _, route := range r.Routes {
		if r.Kind.Finalized { // A route that only a PoolUsage shows has no backends.
			f.edge(route.String(), cmp.Or(prefixed(kinds.PoolKind.Ref(r.Namespace, "").String(), route.Via), r.String()), "")
		}
	}
	for _, pool := range r.Pools {
		if pool.Picker != nil {
			picker := fmt.Sprintf("%s %s/%s", pool.Picker.Kind, pool.Picker.Namespace, pool.Picker.Name)
			f.edge(pool.String(), picker, "picker")
			for _, workload := range pool.Pickers {
				f.edge(picker, workload.String(), workload.state())
			}
		}
		for _, workload := range pool.ModelServers {
			f.edge(pool.String(), workload.String(), workload.state())
		}
	}
	// An object at fault may be off the drawing so far, as a Pod or a ConfigMap is.
	for _, problem := range r.Problems {
		f.node(problem.Object.String())
	}
}

func (f flowchart) node(name string) int {
	if _, drawn := f.ids[name]; !drawn {
		f.ids[name] = len(f.ids)
		if fault := f.faults[name]; fault != "" {
			f.page.Linef(`  n%d["%s<br>%s"]:::problem`, f.ids[name], output.Entities(name, "#"), output.Entities(fault, "#"))
		} else {
			f.page.Linef(`  n%d["%s"]`, f.ids[name], output.Entities(name, "#"))
		}
	}
	return f.ids[name]
}

func (f flowchart) edge(from, to, label string) {
	if ends := [2]int{f.node(from), f.node(to)}; !f.edges.Has(ends) {
		f.edges.Insert(ends)
		if label != "" {
			label = `|"` + label + `"|`
		}
		f.page.Linef("  n%d -->%s n%d", ends[0], label, ends[1])
	}
}
