package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

var profiles = flag.String("profiles", "", "A directory for profiles of the operator. Taking them slows it, and adds to its memory.")

// profiler is the loopback address at which one operator serves its profiles.
type profiler string

func (l *lab) newProfiler() profiler {
	port, err := controlplane.FreePort(l.ctx)
	l.Expect(err).NotTo(HaveOccurred())
	return profiler(fmt.Sprintf("127.0.0.1:%d", port))
}

func (p profiler) flag() string { return "--pprof-bind-address=" + string(p) }

func (p profiler) get(ctx context.Context, profile string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+string(p)+"/debug/pprof/"+profile, http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	return body, errors.Join(err, response.Body.Close())
}

// liveHeap returns the bytes that outlast a collection.
func (l *lab) liveHeap(p profiler) (bytes float64) {
	l.rest()
	for range 2 { // Pooled buffers outlast one collection.
		profile, err := p.get(l.ctx, "heap?gc=1&debug=1")
		l.Expect(err).NotTo(HaveOccurred())
		bytes = l.number(string(profile), `# HeapAlloc = (\d+)`)
	}
	return bytes
}

// profile starts to profile an operator, if that was asked for. The CPU profile is in
// pieces, which go tool pprof adds up, because its length has to be chosen beforehand.
func (l *lab) profile(p profiler, step string) (stop func()) {
	if *profiles == "" {
		return func() {}
	}
	l.Expect(os.MkdirAll(*profiles, 0o750)).To(Succeed())
	save := func(profile, file string) error {
		data, err := p.get(l.ctx, profile)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(*profiles, step+"-"+file+".pprof"), data, 0o600)
	}
	ctx, cancel := context.WithCancel(l.ctx)
	var taking sync.WaitGroup
	taking.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			_ = save("profile?seconds=3", fmt.Sprint("cpu-", time.Now().Unix())) // The operator may not be listening yet.
		}, 10*time.Millisecond)
	})
	return func() {
		cancel()
		taking.Wait()
		l.Expect(save("heap?gc=1", "heap")).To(Succeed())
	}
}
