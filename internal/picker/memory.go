package picker

import (
	"context"
	"net"
	"runtime"
	runtimemetrics "runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// DefaultMemoryLimit leaves room for the program's code within 128 MiB.
	DefaultMemoryLimit = 72 << 20
	// maxMessage is large because some proxies send a whole body as one message.
	maxMessage = 32 << 20
	// streamWindow is how much a proxy may send on a stream before we ask for it. gRPC allows no less.
	streamWindow = 64 << 10
	// maxWait is how long a large message may wait for room.
	maxWait         = time.Second
	recheckInterval = 50 * time.Millisecond
)

var errOverloaded = status.Error(codes.ResourceExhausted, "the endpoint picker is at its memory limit")

// memoryGuard keeps the picker within a limit, in two ways. A large message reserves its size before
// it is read. All else, such as connections, open streams and answers that a proxy has not read,
// is inside gRPC and cannot be counted, so the guard measures it and refuses work when it is too much.
type memoryGuard struct {
	limit    int64
	messages *semaphore.Weighted
	refusals prometheus.Counter
	retained atomic.Int64
}

func newMemoryGuard(limit int64, refusals prometheus.Counter) *memoryGuard {
	return &memoryGuard{limit: limit, messages: semaphore.NewWeighted(max(maxMessage, limit/3)), refusals: refusals}
}

// measure records what the last collection left, and does so again after each one until ctx ends.
func (g *memoryGuard) measure(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	samples := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	runtimemetrics.Read(samples)
	g.retained.Store(int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())) //nolint:gosec // no heap has 2^63 bytes
	runtime.AddCleanup(new([64]byte), g.measure, ctx)
	if g.full() {
		// Only a collection shows that memory is free again, and refusals allocate too little to start one.
		time.AfterFunc(recheckInterval, runtime.GC)
	}
}

// full comes before overflowing, so that new requests are refused before those under way are cut off.
func (g *memoryGuard) full() bool        { return g.retained.Load() > g.limit/4*3 }
func (g *memoryGuard) overflowing() bool { return g.retained.Load() > g.limit/8*7 }

func (g *memoryGuard) refuse() error {
	g.refusals.Inc()
	return errOverloaded
}

// reserve admits a message of at most maxMessage bytes. Unless it fails, call release once the message is answered.
func (g *memoryGuard) reserve(ctx context.Context, size int64) error {
	if g.overflowing() {
		return g.refuse()
	}
	if size <= streamWindow {
		return nil // it may have arrived already, and headers and tokens must not queue behind bodies
	}
	patient, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if g.messages.Acquire(patient, size) == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	return g.refuse()
}

func (g *memoryGuard) release(size int64) {
	if size > streamWindow {
		g.messages.Release(size)
	}
}

// guardedListener hangs up on new connections while memory is full. Some proxies open one for each request.
type guardedListener struct {
	net.Listener

	guard *memoryGuard
}

func (l guardedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !l.guard.full() {
			return conn, err
		}
		l.guard.refusals.Inc()
		_ = conn.Close() // there is nobody to tell if this fails
	}
}
