package harness

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Tally counts the attempts of a Load that have ended.
type Tally struct {
	Total, Failed int
	// FirstFailures says when and why the first few failed.
	FirstFailures []string
}

const failuresKept = 10

func (t Tally) String() string {
	return strings.Join(append([]string{fmt.Sprintf("%d of %d failed", t.Failed, t.Total)}, t.FirstFailures...), "\n")
}

// Load repeats an attempt in the background, and counts how often it fails.
type Load struct {
	s    *Scenario
	name string

	stopWorkers context.CancelFunc
	workers     sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// Repeat starts a Load, in which each worker makes an attempt once in every interval, or as soon
// as its last has ended. It runs until it is stopped or the test ends.
func (s *Scenario) Repeat(name string, workers int, interval time.Duration, attempt func(context.Context) error) *Load {
	running, stop := context.WithCancel(s.T.Context())
	l := &Load{s: s, name: name, stopWorkers: stop}
	for range workers {
		l.workers.Go(func() {
			wait.NonSlidingUntilWithContext(running, func(context.Context) {
				// Stopping the Load lets an attempt finish, so that one that hangs is counted.
				ctx, cancel := context.WithTimeout(s.T.Context(), time.Minute)
				defer cancel()
				l.count(attempt(ctx))
			}, interval)
		})
	}
	s.T.Cleanup(l.workers.Wait)
	return l
}

func (l *Load) count(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.Total++
	if err == nil {
		return
	}
	l.tally.Failed++
	if len(l.tally.FirstFailures) < failuresKept {
		l.tally.FirstFailures = append(l.tally.FirstFailures, time.Now().Format("15:04:05.000 ")+err.Error())
	}
}

// Tally returns the counts so far.
func (l *Load) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}

// settlingAttempts lets the effect of a test's last step show. For traffic it takes 2 seconds.
const settlingAttempts = 40

// Stop lets the Load make a few more attempts, ends it, and returns the counts.
func (l *Load) Stop() Tally {
	l.s.T.Helper()
	l.s.Eventually(l.Tally).Should(HaveField("Total", BeNumerically(">=", l.Tally().Total+settlingAttempts)), l.name)
	l.stopWorkers()
	l.workers.Wait()
	tally := l.Tally()
	l.s.T.Logf("%s: %s", l.name, tally)
	return tally
}

// ExpectNoLoss stops the Load, and fails the test if any attempt has failed.
func (l *Load) ExpectNoLoss() {
	l.s.T.Helper()
	l.s.Expect(l.Stop().Failed).To(BeZero(), "failures among the %s", l.name)
}

// AwaitLoss waits until an attempt has failed, and stops the Load.
func (l *Load) AwaitLoss() {
	l.s.T.Helper()
	l.s.Eventually(l.Tally).Should(HaveField("Failed", BeNumerically(">", 0)), l.name)
	l.stopWorkers()
}
