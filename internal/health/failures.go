package health

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// lasting is how many failures in a row tell a fault from a hiccup. The error
// alone does not: a webhook that is down for good fails a write with a 500.
const lasting = 3

// Failures remembers the objects on which one kind of work keeps failing. The zero value is ready to use.
type Failures struct {
	mu       sync.Mutex
	streaks  map[kinds.Ref]streak
	handlers []func(kinds.Ref)
}

type streak struct {
	uid    types.UID
	length int
	// cause is empty until the streak is a lasting one.
	cause string
}

// Add counts a failure. It returns true once in each streak, when that turns out to last.
func (f *Failures) Add(target kinds.Object, err error) (turnedLasting bool) {
	now := f.update(target.Ref, func(s streak) streak {
		if s.uid != target.UID {
			s = streak{uid: target.UID}
		}
		if s.length++; s.length >= lasting {
			s.cause = text.OneLine(err.Error())
		}
		return s
	})
	return now.length == lasting
}

// Clear ends an object's streak, because the work is done or no longer due.
func (f *Failures) Clear(ref kinds.Ref) {
	f.update(ref, func(streak) streak { return streak{} })
}

func (f *Failures) update(ref kinds.Ref, next func(streak) streak) streak {
	f.mu.Lock()
	if f.streaks == nil {
		f.streaks = map[kinds.Ref]streak{}
	}
	before, handlers := f.streaks[ref], f.handlers
	now := next(before)
	if now.length > 0 {
		f.streaks[ref] = now
	} else {
		delete(f.streaks, ref)
	}
	f.mu.Unlock()
	if now.cause != before.cause {
		for _, handle := range handlers {
			handle(ref)
		}
	}
	return now
}

// Cause returns the latest error of a lasting streak, as one line, or "".
func (f *Failures) Cause(target kinds.Object) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.streaks[target.Ref]; s.uid == target.UID {
		return s.cause
	}
	return ""
}

// Objects returns those whose latest attempt failed, in no order.
func (f *Failures) Objects() []kinds.Ref {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.streaks))
}

// OnChange calls handle for each object whose Cause changes.
func (f *Failures) OnChange(handle func(kinds.Ref)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handlers = append(f.handlers, handle)
}
