package evidence

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

func TestCallersShareOnlyAListSentAfterTheyCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var sent atomic.Int64
		answer := make(chan error)
		lists := &sharedList{latest: map[graph.Source]*flight{}, read: func(context.Context, graph.Source) ([]kinds.Node, error) {
			return []kinds.Node{&kinds.Object{Generation: sent.Add(1)}}, <-answer
		}}
		type result struct {
			list int64
			err  error
		}
		call := func(ctx context.Context) *result {
			r := &result{}
			go func() {
				var nodes []kinds.Node
				if nodes, r.err = lists.list(ctx, graph.Source{Namespace: "models"}); len(nodes) > 0 {
					r.list = nodes[0].Meta().Generation
				}
			}()
			synctest.Wait()
			return r
		}

		first := call(t.Context())
		impatient, cancel := context.WithCancel(t.Context())
		leaver, second, third := call(impatient), call(t.Context()), call(t.Context())
		cancel()
		failure := errors.New("the second list failed")
		answer <- nil
		answer <- failure
		synctest.Wait()

		g.Expect(*first).To(Equal(result{list: 1}))
		g.Expect(leaver.err).To(MatchError(context.Canceled))
		g.Expect([]result{*second, *third}).To(HaveEach(result{list: 2, err: failure}))
		g.Expect(lists.latest).To(BeEmpty())
	})
}
