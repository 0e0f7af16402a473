package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
)

const (
	patience   = time.Second // with one member of etcd, before a request goes to the next
	retryPause = 100 * time.Millisecond
)

// A pool has a client for each member of etcd, and keeps to one until it fails. A single client would
// take them in turn, and so go on sending to one that hangs.
type pool struct {
	members []*clientv3.Client
	turn    atomic.Uint64
}

func newPool(endpoints []string, tls *tls.Config) (*pool, error) {
	if len(endpoints) == 0 {
		return nil, errors.New("no etcd endpoint is given: name one, as http://HOST:PORT")
	}
	p := new(pool)
	for _, endpoint := range endpoints {
		member, err := dial(endpoint, tls)
		if err != nil {
			p.close()
			return nil, err
		}
		p.members = append(p.members, member)
	}
	return p, nil
}

func (p *pool) member(turn uint64) *clientv3.Client { return p.members[turn%uint64(len(p.members))] }
func (p *pool) current() *clientv3.Client           { return p.member(p.turn.Load()) }

func (p *pool) close() {
	for _, member := range p.members {
		_ = member.Close() // It fails only if it is closed already.
	}
}

// dial returns a client that connects in the background, logs nothing, and leaves retries to its caller.
func dial(endpoint string, tls *tls.Config) (*clientv3.Client, error) {
	if strings.Contains(endpoint, "@") {
		return nil, errors.New("an etcd endpoint holds a user name: use a client certificate instead")
	}
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" {
		return nil, fmt.Errorf("%q is not an etcd endpoint: write http://HOST:PORT or https://HOST:PORT", endpoint)
	}
	reconnect := backoff.Config{BaseDelay: retryPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	return clientv3.New(clientv3.Config{
		Endpoints:            []string{endpoint},
		TLS:                  tls,
		Logger:               zap.NewNop(),
		MaxUnaryRetries:      1,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 5 * time.Second,
		DialOptions: []grpc.DialOption{
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
			grpc.WithChainUnaryInterceptor(failFast),
		},
	})
}

// failFast makes a call say why its member is out of reach. Left to wait, it would say only that time ran out.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}

// A request is something to ask of any one member.
type request[R any] func(context.Context, *clientv3.Client) (R, error)

// try makes a request once. If the member fails to answer in time, the pool moves on to the next.
func try[R any](ctx context.Context, p *pool, limit time.Duration, ask request[R]) (R, error) {
	attempt, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	turn := p.turn.Load()
	reply, err := ask(attempt, p.member(turn))
	if err != nil && !refused(err) && ctx.Err() == nil {
		p.turn.CompareAndSwap(turn, turn+1)
	}
	return reply, err
}

// persist repeats a request until it succeeds, etcd refuses it, or ctx ends. Each time-out doubles the next.
func persist[R any](ctx context.Context, p *pool, ask request[R]) (R, error) {
	for limit := patience; ; sleep(ctx, retryPause) {
		reply, err := try(ctx, p, limit, ask)
		if err == nil || refused(err) {
			return reply, err
		} else if ctx.Err() != nil {
			return reply, context.Cause(ctx)
		} else if errors.Is(err, context.DeadlineExceeded) {
			limit *= 2
		}
	}
}

// refused reports whether etcd answered with an error that a retry would meet again.
func refused(err error) bool {
	answer, ok := errors.AsType[rpctypes.EtcdError](err)
	return ok && answer.Code() != codes.Unavailable && !errors.Is(err, rpctypes.ErrTooManyRequests)
}

// explain adds the cure to an error of etcd's, where one is known.
func explain(err error) error {
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return errNoSpace
	}
	return err
}

// result returns the key that a transaction's i-th operation found, or nil.
func result(reply *clientv3.TxnResponse, i int) *mvccpb.KeyValue {
	if found := reply.Responses[i].GetResponseRange().GetKvs(); len(found) > 0 {
		return found[0]
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
