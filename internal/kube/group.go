package kube

import (
	"context"
	"sync"
)

// Runner is a cache that has to be run.
type Runner interface {
	Run(ctx context.Context)
	Synced() <-chan struct{}
}

// Group is a set of caches that run together.
type Group []Runner

// Start runs the caches until ctx ends.
func (g Group) Start(ctx context.Context) error {
	var running sync.WaitGroup
	for _, store := range g {
		running.Go(func() { store.Run(ctx) })
	}
	running.Wait()
	return nil
}

// WaitForSync waits until every cache holds its first full listing.
func (g Group) WaitForSync(ctx context.Context) error {
	for _, store := range g {
		select {
		case <-store.Synced():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// HasSynced reports whether every cache holds its first full listing.
func (g Group) HasSynced() bool {
	for _, store := range g {
		select {
		case <-store.Synced():
		default:
			return false
		}
	}
	return true
}
