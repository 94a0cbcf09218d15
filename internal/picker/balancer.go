package picker

import (
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"

	"github.com/poolwarden/poolwarden/datastore"
)

// load counts the requests in flight to one port of one Pod.
type load struct{ atomic.Int64 }

// target is one address and port of a ready Pod.
type target struct {
	port uint16
	text string // ip:port
	// load is shared by the addresses of a dual-stack Pod, and outlives snapshots.
	load *load
	// response routes a request here with no fallbacks. It is built on first use.
	response func() *extprocv3.ProcessingResponse
}

// balancer chooses the targets with the fewest requests in flight.
type balancer struct {
	snapshot func() *datastore.Snapshot

	// mu makes choosing and counting one step, so that a burst spreads evenly.
	mu      sync.Mutex
	current *datastore.Snapshot
	// targets has the first address of each Pod, and byAddress all of them.
	targets   []*target
	byAddress map[netip.Addr][]*target
	loads     map[netip.AddrPort]*load
	// turn rotates where a search starts, so that equal targets take turns.
	turn int
}

// pick fills the capacity of best with the least loaded targets in the subset,
// best first, and counts a request on the first. The caller gives it back with
// load.Add(-1).
func (b *balancer) pick(within subset, best []*target) []*target {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp()
	candidates := b.targets
	if within != nil {
		candidates = b.targetsIn(within)
	}
	if len(candidates) == 0 {
		return nil
	}
	b.turn++
	start := b.turn % len(candidates)
	best = leastLoaded(best, candidates[start:])
	best = leastLoaded(best, candidates[:start])
	best[0].load.Add(1)
	return best
}

// leastLoaded merges candidates into best, which stays sorted and within its capacity.
func leastLoaded(best, candidates []*target) []*target {
	for _, candidate := range candidates {
		inFlight := candidate.load.Load()
		full := len(best) == cap(best)
		if full {
			worst := best[len(best)-1].load.Load()
			if worst == 0 {
				break
			}
			if inFlight >= worst {
				continue
			}
		}
		if slices.ContainsFunc(best, func(t *target) bool { return t.load == candidate.load }) {
			continue
		}
		if full {
			best = best[:len(best)-1]
		}
		at := len(best)
		for at > 0 && best[at-1].load.Load() > inFlight {
			at--
		}
		best = slices.Insert(best, at, candidate)
	}
	return best
}

// move counts a request on the endpoint that really serves it, and returns that endpoint's load.
func (b *balancer) move(from *load, to netip.AddrPort) *load {
	b.mu.Lock()
	defer b.mu.Unlock()
	served := b.loads[to]
	if served == nil {
		return from
	}
	served.Add(1)
	from.Add(-1)
	return served
}

func (b *balancer) targetsIn(within subset) []*target {
	targets := make([]*target, 0, len(within))
	for _, allowed := range within {
		for _, target := range b.byAddress[allowed.Addr()] {
			if allowed.Port() == anyPort || allowed.Port() == target.port {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

// catchUp rebuilds the targets if the snapshot is new. Doing it on a pick, not
// on an event, means that no pick is behind the datastore.
func (b *balancer) catchUp() {
	snapshot := b.snapshot()
	if snapshot == b.current {
		return
	}
	previous := b.loads
	b.current, b.targets, b.byAddress, b.loads = snapshot, nil, map[netip.Addr][]*target{}, map[netip.AddrPort]*load{}
	for address, load := range previous {
		if load.Load() > 0 {
			b.loads[address] = load // also for a Pod that is unready now: it may come back, still busy
		}
	}
	if snapshot == nil {
		return
	}
	for _, endpoint := range snapshot.Endpoints {
		if endpoint.Ready {
			for _, port := range endpoint.Ports {
				b.addTargets(endpoint.Addresses, port)
			}
		}
	}
}

func (b *balancer) addTargets(addresses []netip.Addr, port uint16) {
	shared := b.loads[netip.AddrPortFrom(addresses[0], port)]
	if shared == nil {
		shared = &load{}
	}
	for i, address := range addresses {
		destination := netip.AddrPortFrom(address, port)
		added := &target{port: port, text: destination.String(), load: shared}
		added.response = sync.OnceValue(func() *extprocv3.ProcessingResponse { return preEncoded(routeTo(added.text)) })
		b.loads[destination] = shared
		b.byAddress[address] = append(b.byAddress[address], added)
		if i == 0 {
			b.targets = append(b.targets, added)
		}
	}
}
