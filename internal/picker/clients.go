package picker

import (
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	inferenceclient "sigs.k8s.io/gateway-api-inference-extension/client-go/clientset/versioned"
)

// Patience is how long a watch may keep failing before the picker stops being ready.
type Patience struct{ Denied, Otherwise time.Duration }

// DefaultPatience sits out a restart of the control plane. That hits every
// replica at once, and to fail them all would cut more traffic than stale endpoints do.
var DefaultPatience = Patience{Denied: time.Minute, Otherwise: 10 * time.Minute}

// Clients reach the API server, and know whether their watches work.
type Clients struct {
	kubernetes kubernetes.Interface
	inference  inferenceclient.Interface
	watches    *watchHealth
}

// NewClients does not contact the API server.
func NewClients(config *rest.Config, patience Patience) (clients Clients, err error) {
	clients.watches = &watchHealth{patience: patience, failing: map[string]failure{}}
	config = rest.CopyConfig(config)
	// A reflector retries for ever and reports no recovery, so its requests are watched instead.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return observedTransport{next, clients.watches} })
	if clients.kubernetes, err = kubernetes.NewForConfig(config); err != nil {
		return clients, err
	}
	clients.inference, err = inferenceclient.NewForConfig(config)
	return clients, err
}

type observedTransport struct {
	next    http.RoundTripper
	watches *watchHealth
}

func (t observedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	switch path, patience := request.URL.Path, t.watches.patience; {
	case request.Context().Err() != nil: // we stopped this watch ourselves
	case err == nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden):
		t.watches.failed(path, patience.Denied)
	case err != nil || response.StatusCode != http.StatusOK:
		t.watches.failed(path, patience.Otherwise)
	case request.URL.Query().Has("watch"): // a list alone keeps nothing current
		t.watches.opened(path)
	}
	return response, err
}

// watchHealth records the resources whose watch has failed and not been opened since.
type watchHealth struct {
	patience Patience

	mu      sync.Mutex
	failing map[string]failure // by the resource's path
}

type failure struct{ since, deadline time.Time }

func (h *watchHealth) failed(path string, patience time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if known, found := h.failing[path]; !found {
		h.failing[path] = failure{now, now.Add(patience)}
	} else if now.Add(patience).Before(known.deadline) {
		h.failing[path] = failure{known.since, now.Add(patience)}
	}
}

func (h *watchHealth) opened(path string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.failing, path)
}

// state returns how long a watch has been failing, and whether that is too long.
func (h *watchHealth) state() (failingFor time.Duration, lasting bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, failure := range h.failing {
		failingFor, lasting = max(failingFor, time.Since(failure.since)), lasting || time.Now().After(failure.deadline)
	}
	return failingFor, lasting
}
