package operator

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// drainPeriod is how long a connection must go unused before it is taken to be safe to close.
const drainPeriod = 3 * time.Second

// drainingServer is a webhook server that fails no review when it stops.
//
// A preStop sleep only keeps new connections away. The API server goes on using those that it
// has open, and does not retry a review that it sends on one just as we close it. So this server
// first has the API server close them, by saying so in each answer.
type drainingServer struct {
	webhook.Server

	draining   atomic.Bool
	lastReview atomic.Pointer[time.Time]
}

// Register serves a handler whose work the server's stop does not cancel.
func (s *drainingServer) Register(path string, handler http.Handler) {
	s.Server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.lastReview.Store(new(time.Now()))
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		// The request's context ends when its client leaves, and also when the server stops.
		// Only the first is a reason to give up, and it is the only one before the drain.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		stop := context.AfterFunc(r.Context(), func() {
			if !s.draining.Load() {
				cancel()
			}
		})
		defer stop()
		handler.ServeHTTP(w, r.WithContext(ctx))
	}))
}

// Start serves until ctx ends, and then until drainPeriod has passed since the last review
// before that. A server that has been idle for as long stops at once.
func (s *drainingServer) Start(ctx context.Context) error {
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	stop := context.AfterFunc(ctx, func() {
		s.draining.Store(true)
		if last := s.lastReview.Load(); last != nil {
			time.Sleep(drainPeriod - time.Since(*last))
		}
		stopServing()
	})
	defer stop()
	return s.Server.Start(serving)
}
