package etcd

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A fence lets a term's requests through only while the leader key is the one that the term created.
// It repeats a request until etcd answers or the term ends.
type fence struct {
	term  context.Context
	pool  *pool
	key   string
	epoch int64
}

// txn runs then if the conditions hold, and otherwise the rest. Behind the fence it returns errNotLeader.
func (f fence) txn(conditions []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (*clientv3.TxnResponse, error) {
	conditions = append(conditions, clientv3.Compare(clientv3.CreateRevision(f.key), "=", f.epoch))
	otherwise = append(otherwise, clientv3.OpGet(f.key))
	reply, err := persist(f.term, f.pool, func(ctx context.Context, c *clientv3.Client) (*clientv3.TxnResponse, error) {
		return c.Txn(ctx).If(conditions...).Then(then...).Else(otherwise...).Commit()
	})
	if err == nil && !reply.Succeeded && result(reply, len(otherwise)-1).GetCreateRevision() != f.epoch {
		return nil, errNotLeader
	}
	return reply, err
}

func (f fence) get(key string, options ...clientv3.OpOption) (*clientv3.TxnResponse, error) {
	return f.txn(nil, []clientv3.Op{clientv3.OpGet(key, options...)})
}
