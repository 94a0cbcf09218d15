package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// tally counts the operations that the API server accepted or a webhook denied,
// and the faults that struck. Steps that found nothing to act on are in neither.
type tally struct {
	mu                 sync.Mutex
	operations, denied int
	// cuts are those of the denied operations that would have cut a route, and verdicts the dry runs compared with the model at rest.
	cuts, verdicts int
	faults         int
	byKind         map[string]int
}

func newTally() *tally { return &tally{byKind: map[string]int{}} }

func (t *tally) operation(denied, asCut bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.operations++; denied {
		t.denied++
	}
	if asCut {
		t.cuts++
	}
}

func (t *tally) fault(f fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults++
	t.byKind[f.kind()]++
}

// unseen returns the faults whose kind has not struck.
func (t *tally) unseen(faults []fault) []fault {
	return slices.DeleteFunc(faults, func(f fault) bool { return t.byKind[f.kind()] > 0 })
}

func (t *tally) String() string {
	return fmt.Sprintf("%d operations (%d denied, %d of them as cuts), %d faults, %d verdicts at rest", t.operations, t.denied, t.cuts, t.faults, t.verdicts)
}

func (t *tally) table() string {
	var text strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(t.byKind)) {
		fmt.Fprintf(&text, "%6d %s\n", t.byKind[kind], kind)
	}
	return text.String()
}
