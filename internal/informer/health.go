package informer

import (
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolwarden/poolwarden/internal/resource"
)

// health remembers a failure to list that retries will not cure.
type health struct {
	mu       sync.Mutex
	err      error
	handlers []func()
}

// observe takes the result of a read. A passing fault changes nothing: the store is only late.
func (h *health) observe(err error) {
	if err != nil && !apierrors.IsForbidden(err) && !errors.Is(err, resource.ErrUnknownVersion) {
		return
	}
	h.mu.Lock()
	changed, handlers := (h.err == nil) != (err == nil), h.handlers
	h.err = err
	h.mu.Unlock()
	if changed {
		for _, handle := range handlers {
			handle()
		}
	}
}

func (h *health) get() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

func (h *health) subscribe(handle func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handlers = append(h.handlers, handle)
}
