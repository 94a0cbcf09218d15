package picker

import (
	"fmt"
	"net/netip"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/datastore"
)

// dualStack returns a snapshot of ready Pods with one port.
func dualStack(pods int) *datastore.Snapshot {
	snapshot := &datastore.Snapshot{}
	for i := 1; i <= pods; i++ {
		addresses := []netip.Addr{netip.MustParseAddr(fmt.Sprint("192.0.2.", i)), netip.MustParseAddr(fmt.Sprint("2001:db8::", i))}
		snapshot.Endpoints = append(snapshot.Endpoints, datastore.Endpoint{Addresses: addresses, Ports: []uint16{8000}, Ready: true})
	}
	return snapshot
}

func balancerOf(snapshot **datastore.Snapshot) *balancer {
	return &balancer{snapshot: func() *datastore.Snapshot { return *snapshot }}
}

func pickOne(b *balancer, within subset) *target { return b.pick(within, make([]*target, 0, 1))[0] }

func TestBurstSpreadsEvenly(t *testing.T) {
	b := balancerOf(new(dualStack(10)))
	var burst sync.WaitGroup
	for range 500 {
		burst.Go(func() { pickOne(b, nil) })
	}
	burst.Wait()
	for _, target := range b.targets {
		NewWithT(t).Expect(target.load.Load()).To(BeEquivalentTo(50), target.text)
	}
}

func TestLoadIsSharedByFamiliesAndOutlivesSnapshots(t *testing.T) {
	g := NewWithT(t)
	snapshot := dualStack(2)
	b := balancerOf(&snapshot)
	for range 5 {
		g.Expect(pickOne(b, subset{netip.MustParseAddrPort("[2001:db8::2]:8000")}).text).To(Equal("[2001:db8::2]:8000"))
	}
	snapshot = dualStack(1)
	g.Expect(pickOne(b, nil).text).To(Equal(first))
	snapshot = dualStack(2)
	for range 4 {
		g.Expect(pickOne(b, nil).text).To(Equal(first), "the second Pod came back busy")
	}
}

func BenchmarkPick(b *testing.B) {
	for _, pods := range []int{10, 250} {
		b.Run(fmt.Sprint("busy pods=", pods), func(b *testing.B) {
			balancer, room := balancerOf(new(dualStack(pods))), make([]*target, 0, 1)
			b.ReportAllocs()
			for b.Loop() {
				balancer.pick(nil, room)
			}
		})
	}
}
