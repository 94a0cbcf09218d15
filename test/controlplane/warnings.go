package controlplane

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"
)

// Warnings collects the warnings that the API server sends a client. The zero value is ready to use.
type Warnings struct {
	mu    sync.Mutex
	texts []string
}

// Collect returns a copy of config whose warnings come here.
func (w *Warnings) Collect(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = w
	return config
}

// HandleWarningHeaderWithContext implements rest.WarningHandlerWithContext.
func (w *Warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

// Take returns the warnings since the last call.
func (w *Warnings) Take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	texts := w.texts
	w.texts = nil
	return texts
}
