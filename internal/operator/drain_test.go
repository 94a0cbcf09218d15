package operator

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// memoryServer stands in for the listener. As in controller-runtime's
// server, the context of each request ends with the one that it was started with.
type memoryServer struct {
	webhook.Server
	handler http.Handler
	ctx     context.Context
}

func (m *memoryServer) Register(_ string, handler http.Handler) { m.handler = handler }

func (m *memoryServer) Start(ctx context.Context) error {
	m.ctx = ctx
	<-ctx.Done()
	return nil
}

// review returns the answer to a request whose client leaves after a timeout.
func (m *memoryServer) review(timeout time.Duration) *httptest.ResponseRecorder {
	ctx, cancel := context.WithTimeout(m.ctx, timeout)
	defer cancel()
	answer := httptest.NewRecorder()
	m.handler.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodPost, "/", http.NoBody))
	return answer
}

// startDraining starts a server whose reviews take some time, unless they are cancelled.
// The function that it returns stops the server, and says how long that took.
func startDraining(t *testing.T, reviewTime time.Duration) (*memoryServer, func() time.Duration) {
	t.Helper()
	inner := &memoryServer{}
	server := &drainingServer{Server: inner}
	server.Register("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(reviewTime):
		case <-r.Context().Done():
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- server.Start(ctx) }()
	synctest.Wait()
	return inner, func() time.Duration {
		start := time.Now()
		cancel()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		return time.Since(start)
	}
}

func TestDrainAsksClientsToClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		server, stop := startDraining(t, 0)
		g.Expect(server.review(time.Minute).Header().Get("Connection")).To(BeEmpty())
		took := make(chan time.Duration)
		go func() { took <- stop() }()
		synctest.Wait()
		g.Expect(server.review(time.Minute).Header().Get("Connection")).To(Equal("close"))
		g.Expect(<-took).To(Equal(drainPeriod))
	})
}

func TestDrainIsSkippedWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, stop := startDraining(t, drainPeriod)
		server.review(time.Minute)
		NewWithT(t).Expect(stop()).To(BeZero())
	})
}

func TestReviewOutlivesTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, stop := startDraining(t, 2*drainPeriod)
		code := make(chan int)
		go func() { code <- server.review(time.Minute).Code }()
		synctest.Wait()
		stop()
		NewWithT(t).Expect(<-code).To(Equal(http.StatusOK))
	})
}

func TestReviewEndsWhenItsClientLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, stop := startDraining(t, time.Minute)
		defer stop()
		NewWithT(t).Expect(server.review(time.Second).Code).To(Equal(http.StatusInternalServerError))
	})
}
