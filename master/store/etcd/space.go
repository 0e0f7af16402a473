package etcd

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

var errNoSpace = errors.New("etcd is out of space (NOSPACE): run etcdctl compact, defrag and alarm disarm, " +
	"and give etcd --auto-compaction-retention or a larger --quota-backend-bytes")

func (t *term) Room() error {
	if t.full.Load() {
		return errNoSpace
	}
	return nil
}

// watchSpace follows etcd's alarm for as long as the term lasts.
func (t *term) watchSpace() {
	alarms := func(ctx context.Context, c *clientv3.Client) (*clientv3.AlarmResponse, error) {
		return c.AlarmList(ctx)
	}
	noSpace := func(a *etcdserverpb.AlarmMember) bool { return a.Alarm == etcdserverpb.AlarmType_NOSPACE }
	for ; t.Leading(); sleep(t.held, 2*time.Second) {
		if list, err := persist(t.held, t.store.pool, alarms); err == nil && t.Leading() {
			t.full.Store(slices.ContainsFunc(list.Alarms, noSpace))
		}
	}
}

// compact drops old history for as long as the term lasts. Compaction takes every user's history,
// so it is done only while etcd holds no key outside the prefix.
func (t *term) compact() {
	s := t.store
	for old := int64(0); t.Leading(); sleep(t.held, s.history) {
		others, err := persist(t.held, s.pool, func(ctx context.Context, c *clientv3.Client) (*clientv3.TxnResponse, error) {
			return c.Txn(ctx).Then(
				clientv3.OpGet("\x00", clientv3.WithRange(s.prefix), clientv3.WithKeysOnly(), clientv3.WithLimit(1)),
				clientv3.OpGet(clientv3.GetPrefixRangeEnd(s.prefix), clientv3.WithFromKey(), clientv3.WithKeysOnly(), clientv3.WithLimit(1)),
			).Commit()
		})
		if err != nil || result(others, 0) != nil || result(others, 1) != nil {
			old = 0
			continue
		}
		if old != 0 {
			_, _ = s.pool.current().Compact(t.held, old) // etcd may have compacted further by itself.
		}
		old = others.Header.Revision
	}
}
