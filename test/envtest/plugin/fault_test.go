package plugin

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

type faultKey struct{}

// fault is one script's proxy.
type fault struct {
	proxy   *controlplane.Proxy
	reached atomic.Bool
	resume  chan struct{}
}

// fault controls a proxy, whose kubeconfig is $FAULTY. Dry runs always pass.
//
//	fault none          pass every request on
//	fault reject VERB   answer 403
//	fault lose VERB     pass the first on, and answer 502
//	fault stall VERB    keep the first waiting until "fault resume"
//	fault reached       wait until such a request has come
//	fault no-writes     expect that only reads came
func (s *suite) fault(ts *testscript.TestScript, args []string) {
	f := ts.Value(faultKey{}).(*fault)
	switch args[0] {
	case "reached":
		s.waitFor(ts, f.reached.Load)
	case "resume":
		close(f.resume)
	case "no-writes":
		if requests := f.proxy.Requests(); len(requests) == 0 || slices.ContainsFunc(requests, controlplane.Request.IsWrite) {
			ts.Fatalf("want only reads, got %v", requests)
		}
	default:
		proxy, err := controlplane.NewProxy(s.cluster.Config)
		ts.Check(err)
		ended := make(chan struct{})
		ts.Defer(func() {
			close(ended)
			proxy.Close()
		})
		kubeconfig, err := s.kubeconfig(proxy.Config, ts.Getenv("NS"))
		ts.Check(err)
		ts.Setenv("FAULTY", kubeconfig)
		f.proxy, f.resume = proxy, make(chan struct{})
		f.reached.Store(false)
		if args[0] != "none" {
			proxy.Intercept(f.interceptor(args[0], args[1], ended))
		}
	}
}

func (f *fault) interceptor(action, verb string, ended <-chan struct{}) controlplane.Interceptor {
	resume := f.resume
	return func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case call.Verb != verb || r.URL.Query().Has("dryRun"):
			next.ServeHTTP(w, r)
		case action == "reject":
			w.WriteHeader(http.StatusForbidden)
		case f.reached.Swap(true):
			next.ServeHTTP(w, r)
		case action == "lose":
			next.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		default:
			select {
			case <-resume:
				next.ServeHTTP(w, r)
			case <-ended:
			}
		}
	}
}
