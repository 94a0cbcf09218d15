package controllers

import (
	"sync/atomic"
	"time"
)

const (
	// pausePerWork keeps such work to about 2% of a core.
	pausePerWork = 50
	// maxPause bounds what one stall of the process can cost.
	maxPause = 2 * time.Second
)

// dutyCycle spaces work that any change calls for, and that takes longer the larger the
// cluster is. At a fixed pace its cost would grow with the square of that size. The zero value is ready to use.
type dutyCycle struct{ last atomic.Int64 }

// took records how long the work has just taken.
func (d *dutyCycle) took(work time.Duration) { d.last.Store(int64(work)) }

// pause returns how long to gather changes before the work is done again.
func (d *dutyCycle) pause() time.Duration {
	return min(pausePerWork*time.Duration(d.last.Load()), maxPause)
}
