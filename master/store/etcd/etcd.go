// Package etcd keeps the state of several masters in etcd, and elects their leader.
//
// The keys under the prefix are:
//
//	leader    the leader's address, on its lease; the key's create revision is the epoch
//	head      the format, the cluster's id, and which parts make up the journal
//	journal/N one part of the journal
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/internal/seal"
)

const leaderKey = "leader"

var errClosed = errors.New("the store is closed")

// Open returns the store under prefix. It does not wait for etcd. The endpoints are http or https URLs,
// and tls, which may be nil, is for the latter. address is where others reach this master.
func Open(endpoints []string, prefix, address string, tls *tls.Config, log zerolog.Logger) (store.Shared, error) {
	pool, err := newPool(endpoints, tls)
	if err != nil {
		return nil, err
	}
	s := &sharedStore{pool: pool, prefix: strings.TrimSuffix(prefix, "/") + "/", address: address, log: log, leaseSeconds: 3, history: 5 * time.Minute}
	s.name = fmt.Sprintf("the prefix %s in etcd at %s", s.prefix, strings.Join(endpoints, ","))
	s.open, s.close = context.WithCancelCause(context.Background())
	return s, nil
}

type sharedStore struct {
	pool         *pool
	prefix, name string
	address      string
	log          zerolog.Logger
	leaseSeconds int64         // etcd sees that a lease has lapsed within a further half second
	history      time.Duration // how much of it compaction leaves

	open  context.Context // ends with Close
	close context.CancelCauseFunc
	busy  sync.RWMutex // read-locked for each lease, until it is given up
}

func (s *sharedStore) Lead(caller context.Context) (store.Term, error) {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	complaints := s.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
	for ctx.Err() == nil {
		t, err := s.campaign(ctx)
		if err == nil {
			return t, nil
		} else if refusal := seal.Refusal(s.name, err); refusal != nil {
			return nil, refusal
		} else if !errors.Is(err, errNotLeader) && ctx.Err() == nil {
			complaints.Warn().Err(explain(err)).Msgf("cannot use %s; trying again", s.name)
			sleep(ctx, retryPause)
		}
	}
	return nil, cmp.Or(caller.Err(), errClosed)
}

func (s *sharedStore) Leader(ctx context.Context) string {
	found, err := try(ctx, s.pool, patience, func(ctx context.Context, c *clientv3.Client) (*clientv3.GetResponse, error) {
		return c.Get(ctx, s.prefix+leaderKey)
	})
	if err != nil || len(found.Kvs) == 0 {
		return ""
	}
	return string(found.Kvs[0].Value)
}

// campaign waits until nobody leads, and makes one bid.
func (s *sharedStore) campaign(ctx context.Context) (*term, error) {
	if err := s.awaitVacancy(ctx); err != nil {
		return nil, err
	}
	lease, err := s.grant(ctx)
	if err != nil {
		return nil, err
	}
	t := &term{lease: lease, store: s}
	detach := context.AfterFunc(ctx, t.End)
	if err = t.begin(); !detach() {
		err = ctx.Err()
	}
	if err != nil {
		t.End()
		return nil, err
	}
	return t, nil
}

// awaitVacancy returns nil once there is no leader. It refuses a head that this master could not lead from.
func (s *sharedStore) awaitVacancy(ctx context.Context) error {
	for announced := int64(0); ; {
		found, err := try(ctx, s.pool, patience, func(ctx context.Context, c *clientv3.Client) (*clientv3.TxnResponse, error) {
			return c.Txn(ctx).Then(clientv3.OpGet(s.prefix+leaderKey), clientv3.OpGet(s.prefix+seal.HeadKey)).Commit()
		})
		if err != nil {
			return err
		}
		if sealed := result(found, 1); sealed != nil {
			if err := seal.UnwrapHead(sealed.Value, new(head)); err != nil {
				return err
			}
		}
		leader := result(found, 0)
		if leader == nil {
			return nil
		}
		if announced != leader.CreateRevision {
			announced = leader.CreateRevision
			s.log.Info().Bytes("leader", leader.Value).Msg("standing by")
		}
		s.awaitChange(ctx, found.Header.Revision)
	}
}

// awaitChange returns when the leader key changes after a revision. It returns within a second in any
// case, because a watch on a member that hangs stays silent.
func (s *sharedStore) awaitChange(ctx context.Context, revision int64) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if change := <-s.pool.current().Watch(ctx, s.prefix+leaderKey, clientv3.WithRev(revision+1)); len(change.Events) == 0 {
		sleep(ctx, retryPause)
	}
}

func (s *sharedStore) Close() error {
	s.close(errClosed)
	s.busy.Lock()
	defer s.busy.Unlock()
	s.pool.close()
	return nil
}
