package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

// serving returns a pool's problems, the root cause first, and its Serving condition.
func serving(g graph.Graph, f Facts) ([]v1alpha1.Problem, metav1.Condition) {
	problems := graph.Problems(graph.Over(g).Observe(f.Pool, f.Endpoints), f.Pool)
	if f.Endpoints == nil {
		// The pool may select Pods that belong to no workload, and those cannot be seen without its endpoints.
		problems = slices.DeleteFunc(problems, func(p graph.Problem) bool { return p.Absent && p.Object == f.Pool.Ref })
	}
	problems, serves := graph.WithRouteProblems(g, problems, f.Usage.Routes)

	condition := policy.Condition(v1alpha1.ConditionServing, true, v1alpha1.ReasonNoProblemFound, "Nothing that poolwarden can see keeps the pool from serving.")
	if !serves {
		first := problems[0]
		condition = policy.Condition(v1alpha1.ConditionServing, false, first.Reason, first.Message+" "+first.Fix)
	}
	var listed []v1alpha1.Problem
	for _, p := range problems[:min(len(problems), v1alpha1.MaxProblems)] {
		listed = append(listed, v1alpha1.Problem{
			Reason: p.Reason, Message: p.Message, Fix: p.Fix, Suspicion: p.Suspicion,
			Object: v1alpha1.ObjectReference{Kind: p.Object.Kind.String(), Namespace: text.OneLine(p.Object.Namespace), Name: text.OneLine(p.Object.Name)},
		})
	}
	return listed, condition
}
