package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferro-launch/ferro/master/store"
)

// A term is a lease that holds the leader key. A Save that fails ends it, since only a
// new term can learn what was stored.
type term struct {
	*lease
	store   *sharedStore
	fence   fence
	cluster string
	journal *journal
	records []store.Record
	full    atomic.Bool // whether etcd is out of space
}

// begin takes the leader key, and loads the records. It returns errNotLeader if another master was first.
func (t *term) begin() error {
	key := t.store.prefix + leaderKey
	bid, err := persist(t.held, t.store.pool, func(ctx context.Context, c *clientv3.Client) (*clientv3.TxnResponse, error) {
		return c.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).
			Then(clientv3.OpPut(key, t.store.address, clientv3.WithLease(t.id)), clientv3.OpGet(key)).
			Else(clientv3.OpGet(key)).Commit()
	})
	if err != nil {
		return err
	}
	leader := result(bid, len(bid.Responses)-1)
	if clientv3.LeaseID(leader.Lease) != t.id {
		return errNotLeader
	}
	t.fence = fence{t.held, t.store.pool, key, leader.CreateRevision}
	if t.journal, err = openJournal(t.store.prefix, t.fence); err != nil {
		return err
	}
	t.cluster, t.records = t.journal.head.Cluster, t.journal.state.records()
	if !t.Leading() {
		return context.Cause(t.held)
	}
	go t.watchKey()
	go t.watchSpace()
	go t.compact()
	return nil
}

// watchKey ends the term if someone deletes the leader key.
func (t *term) watchKey() {
	for t.Leading() {
		reply, err := t.fence.get(t.fence.key)
		if err != nil {
			t.drop(err)
			break
		}
		t.store.awaitChange(t.held, reply.Header.Revision)
	}
	if cause := context.Cause(t.held); errors.Is(cause, errLapsed) {
		t.store.log.Warn().Msg(cause.Error())
	}
}

func (t *term) Cluster() string { return t.cluster }
func (t *term) Epoch() int64    { return t.fence.epoch }

func (t *term) Records() []store.Record {
	records := t.records
	t.records = nil
	return records
}

func (t *term) Save(records []store.Record) error {
	if !t.Leading() {
		return context.Cause(t.held)
	} else if len(records) == 0 {
		return nil
	}
	if err := explain(t.journal.save(records)); err != nil {
		if errors.Is(err, errNoSpace) {
			t.full.Store(true)
		}
		t.drop(err)
		return fmt.Errorf("cannot save under %s: %w", t.store.name, err)
	}
	return nil
}
