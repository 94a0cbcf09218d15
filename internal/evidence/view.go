package evidence

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

const (
	// maxParallelReads bounds the requests that one question has under way.
	maxParallelReads = 16
	// Past maxGets objects of one kind a View lists their namespaces, and past
	// maxLists namespaces the whole cluster, so that no question costs many requests.
	maxGets, maxLists = 8, 4
)

// errNotRead is the answer about something that has been asked for, and will be read before the question is asked again.
var errNotRead = errors.New("not read yet")

// View is a graph that reads the API server on demand. Ask runs a pure question
// against it, reads in parallel whatever the question found missing, and runs
// it again. So a question is its own plan of what to read. It is not safe for concurrent use.
type View struct {
	graph.Memory

	// ListOnly are kinds that are listed, never got, because callers may have only that right.
	ListOnly []*kinds.Kind
	// Lacks, which may be nil, tells a View with no cache which optional kinds are not installed.
	Lacks func(*kinds.Kind) bool

	live *Live
	// tried has each read with its error, and wanted the reads of the next round. A Ref without a name stands for a list.
	tried  map[kinds.Ref]error
	wanted sets.Set[kinds.Ref]
	// met are the failed reads that the question ran into when it was last run.
	met map[kinds.Ref]error
}

// View returns a View that has read nothing.
func (l *Live) View() *View {
	return &View{live: l, tried: map[kinds.Ref]error{}, wanted: sets.New[kinds.Ref](), met: map[kinds.Ref]error{}}
}

// Ask runs question until it asks for nothing new. What cannot be read is a gap
// in the graph. The error is one that may pass, such as a timeout, or else nil.
func (v *View) Ask(ctx context.Context, question func()) (err error) {
	for {
		clear(v.met)
		if question(); len(v.wanted) == 0 {
			return err
		}
		reads := v.planReads()
		clear(v.wanted)
		err = cmp.Or(err, v.read(ctx, reads...))
	}
}

// Gaps returns what the last question asked for and could not be read, sorted.
func (v *View) Gaps() []graph.Gap {
	var gaps []graph.Gap
	for _, ref := range slices.SortedFunc(maps.Keys(v.met), kinds.Compare) {
		gaps = append(gaps, graph.Gap{Source: graph.Source{Kind: ref.Kind, Namespace: ref.Namespace}, Err: v.met[ref]})
	}
	return gaps
}

// Err returns the first of the Gaps, but for kinds that are skipped.
func (v *View) Err() error {
	for _, gap := range v.Gaps() {
		if !errors.Is(gap.Err, graph.ErrSkipped) {
			return gap.Err
		}
	}
	return nil
}

// Get implements graph.Graph.
func (v *View) Get(ref kinds.Ref) (kinds.Node, error) {
	if node, _ := v.Memory.Get(ref); node != nil || v.has(ref.Kind.Ref(ref.Namespace, "")) || ref.Name == "" {
		return node, nil
	}
	if slices.Contains(v.ListOnly, ref.Kind) {
		ref.Name = ""
	}
	return nil, v.want(ref)
}

// Need implements graph.Graph.
func (v *View) Need(source graph.Source) error {
	if list := source.Kind.Ref(source.Namespace, ""); !v.has(list) {
		return v.want(list)
	}
	return nil
}

// has reports whether a list was read, by itself or with all namespaces.
func (v *View) has(list kinds.Ref) bool {
	succeeded := func(ref kinds.Ref) bool {
		err, tried := v.tried[ref]
		return tried && err == nil
	}
	return succeeded(list) || succeeded(list.Kind.Ref(metav1.NamespaceAll, ""))
}

func (v *View) want(ref kinds.Ref) error {
	err, tried := v.tried[ref]
	if !tried && v.live.cache != nil {
		tried, err = v.live.cache.ruledOut(ref.Kind)
	} else if !tried && ref.Kind.Optional && v.Lacks != nil && v.Lacks(ref.Kind) {
		tried, v.tried[ref.Kind.Ref(metav1.NamespaceAll, "")] = true, nil
	}
	// A person may read a namespace and not the cluster. For the operator, reading in parts would only multiply the failure.
	if wider := v.tried[ref.Kind.Ref(metav1.NamespaceAll, "")]; !tried && wider != nil && (v.live.cache != nil || !kube.IsLasting(wider)) {
		tried, err = true, wider
	}
	if !tried {
		v.wanted.Insert(ref)
		return errNotRead
	}
	if err != nil {
		v.met[ref] = err
	}
	return err
}

// planReads replaces many reads of one kind with a wider one, unless that has been tried, and so has failed.
func (v *View) planReads() []kinds.Ref {
	reads := v.wanted.UnsortedList()
	widen := func(limit int, counts func(kinds.Ref) bool, wider func(kinds.Ref) kinds.Ref) {
		perKind := map[*kinds.Kind]int{}
		for _, ref := range reads {
			if counts(ref) {
				perKind[ref.Kind]++
			}
		}
		for i, ref := range reads {
			if _, tried := v.tried[wider(ref)]; !tried && (perKind[ref.Kind] > limit || v.wanted.Has(wider(ref))) {
				reads[i] = wider(ref)
			}
		}
		reads = sets.New(reads...).UnsortedList()
	}
	widen(maxGets, func(ref kinds.Ref) bool { return ref.Name != "" }, func(ref kinds.Ref) kinds.Ref { return ref.Kind.Ref(ref.Namespace, "") })
	widen(maxLists, func(ref kinds.Ref) bool { return ref.Name == "" }, func(ref kinds.Ref) kinds.Ref { return ref.Kind.Ref(metav1.NamespaceAll, "") })
	return reads
}

// read makes reads in parallel, and adds what they find to what is there.
func (v *View) read(ctx context.Context, reads ...kinds.Ref) error {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(maxParallelReads)
	for _, ref := range reads {
		group.Go(func() error {
			nodes, err := v.live.read(ctx, ref)
			mu.Lock()
			defer mu.Unlock()
			v.Put(nodes...)
			if v.tried[ref] = err; kube.IsLasting(err) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}
