package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

// injector intercepts the operator's requests.
type injector struct {
	tally *tally
	// kill ends the operator, unless it is already out.
	kill func() bool
	// striking counts the requests that sprang a trap and are not over.
	striking sync.WaitGroup

	mu      sync.Mutex
	armed   []*trap
	watches map[*openWatch]bool
	writes  []controlplane.Request
	locks   []string
}

type trap struct {
	disturb

	// only limits the trap to one object, unless it is zero.
	only client.ObjectKey
	// partOfOther is set if the trap belongs to a larger fault, which is counted in its place.
	partOfOther bool
	sprung      atomic.Int64
}

func (t *trap) catches(c call, key client.ObjectKey) bool {
	return t.Call == c && t.sprung.Load() < int64(t.Times) && (t.only == client.ObjectKey{} || t.only == key)
}

type openWatch struct {
	resource resource
	cut      context.CancelFunc
}

func (in *injector) intercept(request controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
	c := call{request.Verb, resource(request.Resource), request.Subresource}
	if r.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType) {
		c.Verb = "apply" // a shadow Service, where a patch is a finalizer or a label
	}
	if c.Verb == "watch" {
		ctx, cancel := context.WithCancel(r.Context())
		defer in.track(&openWatch{c.Resource, cancel})()
		r = r.WithContext(ctx)
	}
	if c == (call{"patch", pools, ""}) || c == (call{"patch", services, ""}) {
		next = in.notingLocks(next)
	}
	t := in.spring(request, c)
	if t == nil {
		next.ServeHTTP(w, r)
		return
	}
	defer in.striking.Done()
	switch t.Effect {
	case dropRequest:
		panic(http.ErrAbortHandler)
	case stallRequest:
		time.Sleep(stall)
		next.ServeHTTP(w, r)
	case stallResponse:
		response := httptest.NewRecorder()
		next.ServeHTTP(response, r)
		time.Sleep(stall)
		relay(w, response)
	case failAfter:
		next.ServeHTTP(httptest.NewRecorder(), r)
		fail(w, answer500)
	case dropAfter:
		next.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case landLate:
		// It is sent in the client's absence, so it needs a body and a context of its own.
		body, _ := io.ReadAll(r.Body)
		detached := r.Clone(context.Background())
		detached.Body = io.NopCloser(bytes.NewReader(body))
		in.striking.Go(func() {
			time.Sleep(stall)
			next.ServeHTTP(httptest.NewRecorder(), detached)
		})
		fail(w, answer504)
	case killBefore, killAfter:
		response := httptest.NewRecorder()
		if t.Effect == killAfter {
			next.ServeHTTP(response, r)
		}
		if response.Code < http.StatusMultipleChoices && in.kill() {
			in.count(t)
			panic(http.ErrAbortHandler)
		}
		// The write failed or the operator is already out, so the trap waits for the next one.
		t.sprung.Add(-1)
		if t.Effect == killBefore {
			next.ServeHTTP(response, r)
		}
		relay(w, response)
	default:
		fail(w, t.Effect)
	}
}

// spring notes a request, and returns the first trap that is set for it, if any.
func (in *injector) spring(request controlplane.Request, c call) *trap {
	in.mu.Lock()
	defer in.mu.Unlock()
	if request.DryRun {
		return nil // The operator's probe of its webhooks must not use up a trap that is meant for a write.
	}
	if request.IsWrite() && c.Resource != leases {
		in.writes = append(in.writes, request)
	}
	key := client.ObjectKey{Namespace: request.Namespace, Name: request.Name}
	i := slices.IndexFunc(in.armed, func(t *trap) bool { return t.catches(c, key) })
	if i < 0 {
		return nil
	}
	in.striking.Add(1)
	t := in.armed[i]
	if t.sprung.Add(1) == 1 && !t.Effect.kills() {
		in.count(t)
	}
	return t
}

func (in *injector) count(t *trap) {
	if !t.partOfOther {
		in.tally.fault(t.disturb)
	}
}

func relay(w http.ResponseWriter, response *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), response.Header())
	w.WriteHeader(response.Code)
	_, _ = response.Body.WriteTo(w)
}

func fail(w http.ResponseWriter, e effect) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(statusCodes[e]))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: statusCodes[e], Message: "injected fault",
		Reason: map[effect]metav1.StatusReason{answer410: metav1.StatusReasonExpired}[e],
	})
}

func (in *injector) track(watch *openWatch) (forget func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.watches[watch] = true
	return func() {
		watch.cut()
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.watches, watch)
	}
}

func (in *injector) watchesOf(r resource) []*openWatch {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(in.watches)), func(watch *openWatch) bool { return watch.resource != r })
}

func (in *injector) cut(r resource) {
	for _, watch := range in.watchesOf(r) {
		watch.cut()
	}
}

func (in *injector) arm(t *trap) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = append(in.armed, t)
}

// armFirst sets a trap that goes before all others, until it is taken away.
func (in *injector) armFirst(t *trap) (takeAway func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = slices.Insert(in.armed, 0, t)
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.armed = slices.DeleteFunc(in.armed, func(other *trap) bool { return other == t })
	}
}

// disarm ends the faults.
func (in *injector) disarm() {
	in.mu.Lock()
	in.armed = nil
	in.mu.Unlock()
	in.striking.Wait()
}

// takeWrites returns the operator's writes since the last call, but for those to its Lease.
func (in *injector) takeWrites() []controlplane.Request {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.writes
	in.writes = nil
	return taken
}
