package etcd

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	renewEvery = 250 * time.Millisecond
	clockDrift = 100 * time.Millisecond // how much faster etcd's clock may run over one lease
)

var (
	errNotLeader = errors.New("this master no longer leads")
	errLapsed    = errors.New("this master's lease has lapsed: etcd is out of reach, or the master was paused")
)

// A lease is an etcd lease that renews itself. Once it may have lapsed, it is over for good.
type lease struct {
	id      clientv3.LeaseID
	held    context.Context // its cause says why the lease is over
	drop    context.CancelCauseFunc
	revoked chan struct{} // closed once etcd has been told, or was out of reach

	mu       sync.Mutex // guards deadline
	deadline time.Time
}

func (s *sharedStore) grant(ctx context.Context) (*lease, error) {
	asked := time.Now()
	granted, err := try(ctx, s.pool, patience, func(ctx context.Context, c *clientv3.Client) (*clientv3.LeaseGrantResponse, error) {
		return c.Grant(ctx, s.leaseSeconds)
	})
	if err != nil {
		return nil, err
	}
	l := &lease{id: granted.ID, revoked: make(chan struct{}), deadline: expiry(asked, granted.TTL)}
	l.held, l.drop = context.WithCancelCause(s.open)
	s.busy.RLock()
	go func() {
		defer s.busy.RUnlock()
		l.keep(s.pool)
	}()
	return l, nil
}

// expiry counts from the request, which is before etcd begins to count.
func expiry(asked time.Time, seconds int64) time.Time {
	return asked.Add(time.Duration(seconds)*time.Second - clockDrift)
}

// keep renews the lease until it is over, and then revokes it.
func (l *lease) keep(p *pool) {
	defer close(l.revoked)
	var renewals sync.WaitGroup
	defer renewals.Wait()
	// Renewals overlap and go to each member in turn, so that one that hangs costs nothing.
	for turn := uint64(0); l.Leading(); turn++ {
		renewals.Go(func() { l.renew(p.member(turn)) })
		sleep(l.held, renewEvery)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, _ = p.current().Revoke(ctx, l.id) // Failing that, it lapses.
}

func (l *lease) renew(client *clientv3.Client) {
	ctx, cancel := context.WithTimeout(l.held, 3*patience)
	defer cancel()
	asked := time.Now()
	renewed, err := client.KeepAliveOnce(ctx, l.id)
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		l.drop(errLapsed)
	} else if err == nil && l.Leading() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if deadline := expiry(asked, renewed.TTL); deadline.After(l.deadline) {
			l.deadline = deadline
		}
	}
}

func (l *lease) Leading() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock stands still while the machine is suspended, so the wall clock counts too.
	if now := time.Now(); now.After(l.deadline) || now.Round(0).After(l.deadline) {
		l.drop(errLapsed)
	}
	return l.held.Err() == nil
}

func (l *lease) Done() <-chan struct{} { return l.held.Done() }

func (l *lease) End() {
	l.drop(errNotLeader)
	<-l.revoked
}
