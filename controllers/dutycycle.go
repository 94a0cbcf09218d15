package controllers

import "time"

const (
	// restPerWork is how many times as long as the work took a dutyCycle then rests.
	restPerWork = 50
	// maxRest bounds how late the work can be, however large the cluster is or however long the process stalled.
	maxRest = 2 * time.Second
)

// dutyCycle spaces out work that every change calls for and that reads the whole cluster. Done for each
// change, its cost would grow with the square of the cluster's size. It is not safe for concurrent use.
type dutyCycle struct{ restUntil time.Time }

// run does the work and returns 0. During the rest after earlier work, it only returns how much of that is left.
func (d *dutyCycle) run(work func()) (wait time.Duration) {
	started := time.Now()
	if started.Before(d.restUntil) {
		return d.restUntil.Sub(started)
	}
	work()
	d.restUntil = time.Now().Add(min(restPerWork*time.Since(started), maxRest))
	return 0
}
