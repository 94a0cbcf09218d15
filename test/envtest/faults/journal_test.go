package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const registry = "/registry/"

// journal follows etcd itself. Watches through the API server would lose the
// order between kinds, and skip writes whenever it restarts or a CRD comes back.
type journal struct {
	etcd *etcd.Client

	mu       sync.Mutex
	worlds   []*world
	revision int64
	changes  map[resource]int
	err      error
}

// openJournal reads the cluster as it is, and follows it until ctx ends.
func openJournal(ctx context.Context, store *etcd.Client) (*journal, error) {
	all, err := store.Get(ctx, registry, etcd.WithPrefix())
	if err != nil {
		return nil, err
	}
	j := &journal{etcd: store, changes: map[resource]int{}, worlds: []*world{{objects: map[resource]map[client.ObjectKey]client.Object{}}}}
	for _, pair := range all.Kvs {
		j.record(pair.ModRevision, string(pair.Key), pair.Value)
	}
	j.worlds, j.revision = j.worlds[len(j.worlds)-1:], all.Header.Revision
	j.worlds[0].revision = j.revision
	// Every key, so that the journal's revision reaches etcd's.
	responses := store.Watch(ctx, "", etcd.WithPrefix(), etcd.WithRev(j.revision+1))
	go func() {
		for response := range responses {
			j.mu.Lock()
			j.err = errors.Join(j.err, response.Err())
			for _, event := range response.Events {
				j.record(event.Kv.ModRevision, string(event.Kv.Key), event.Kv.Value)
			}
			j.mu.Unlock()
		}
	}()
	return j, nil
}

// record takes one write, in which an empty value is a removal.
func (j *journal) record(revision int64, etcdKey string, value []byte) {
	j.revision = revision
	for r, kind := range kinds {
		path, ok := strings.CutPrefix(etcdKey, registry+kind.etcdPrefix)
		if !ok {
			continue
		}
		key := client.ObjectKey{Name: path}
		if namespace, name, ok := strings.Cut(path, "/"); ok {
			key = client.ObjectKey{Namespace: namespace, Name: name}
		}
		var object client.Object
		if len(value) > 0 {
			object = kind.new()
			if err := decode(value, object); err != nil {
				j.err = errors.Join(j.err, fmt.Errorf("decoding %s: %w", etcdKey, err))
			}
			object.SetResourceVersion(strconv.FormatInt(revision, 10))
			object.SetManagedFields(nil)
		}
		j.changes[r]++
		j.worlds = append(j.worlds, j.worlds[len(j.worlds)-1].with(revision, r, key, object))
	}
}

func decode(value []byte, into client.Object) error {
	if bytes.HasPrefix(value, []byte("{")) {
		return json.Unmarshal(value, into)
	}
	_, _, err := clientgoscheme.Codecs.UniversalDeserializer().Decode(value, nil, into)
	return err
}

// now returns a revision that includes every write acknowledged so far.
func (j *journal) now(ctx context.Context) (int64, error) {
	response, err := j.etcd.Get(ctx, registry)
	if err != nil {
		return 0, err
	}
	return response.Header.Revision, nil
}

// all returns every world so far, up to now at least.
func (j *journal) all(ctx context.Context) (worlds timeline, err error) {
	now, err := j.now(ctx)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		j.mu.Lock()
		defer j.mu.Unlock()
		worlds = slices.Clip(j.worlds)
		return j.revision >= now, j.err
	})
	return worlds, err
}

// latest returns the newest world that has arrived.
func (j *journal) latest() *world {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.worlds[len(j.worlds)-1]
}

// changesTo counts the writes to a kind.
func (j *journal) changesTo(r resource) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.changes[r]
}
