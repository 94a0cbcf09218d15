package graph

import (
	"fmt"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// DanglingAttachments returns a suspicion for each objective or rewrite in a namespace that names a missing pool.
func DanglingAttachments(g Graph, namespace string) []Problem {
	var problems []Problem
	for _, kind := range kinds.AttachmentKinds {
		attachments, _ := List[*kinds.Attachment](g, kind, namespace)
		for _, attachment := range attachments {
			if attachment.Pool.Kind == nil {
				continue
			}
			if pool, err := g.Get(attachment.Pool); pool == nil && err == nil {
				problem := newProblem(v1alpha1.ReasonAttachmentDangling, attachment.Ref,
					fmt.Sprintf("%s names %s, which does not exist.", attachment.Ref, attachment.Pool), createOrCheck(attachment.Pool)).absent()
				problem.Suspicion = true
				problems = append(problems, *problem)
			}
		}
	}
	return problems
}
