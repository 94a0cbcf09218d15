package controllers

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

func TestNamespacesTakeTurns(t *testing.T) {
	queue := newFairQueue("", backoff())
	defer queue.ShutDown()
	for _, key := range strings.Fields("busy/1 busy/2 busy/3 busy/2 quiet/1 busy/4 other/1 quiet/2") {
		namespace, name, _ := strings.Cut(key, "/")
		queue.Add(kinds.PoolKind.Ref(namespace, name))
	}
	var order []string
	for queue.Len() > 0 {
		ref, _ := queue.Get()
		order = append(order, ref.Key().String())
		queue.Done(ref)
	}
	NewWithT(t).Expect(order).To(Equal(strings.Fields("busy/1 quiet/1 other/1 busy/2 quiet/2 busy/3 busy/4")))
}
