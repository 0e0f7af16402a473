package protocol

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
)

// ErrNoMaster is the cause of a failure to connect when the machine answered, and nothing there was listening.
var ErrNoMaster = errors.New("no master is listening")

// ApacheSecretHint is the cure for a client that has a secret, and finds a master that is not Ferro's.
const ApacheSecretHint = "a driver will show it the cluster secret, so if it is Apache's and has none, add --conf spark.authenticate=false"

var errGone = errors.New("the master went away before it answered: check its log, and try again")

// Forever is the patience of a client that knows its cluster to exist.
const Forever = time.Duration(math.MaxInt64)

// A Client reaches whichever of a cluster's masters leads.
type Client struct {
	Guard
	Addresses []string
	// Patience is how long [Client.Persist] tries a cluster that has never answered.
	Patience time.Duration
	// Unchecked leaves out A3, for a client that sends no job and takes no orders.
	Unchecked bool
}

// NewClient returns a client of the masters at addresses, with the secret that settings give.
func NewClient(c *conf.Conf, addresses []string) (Client, error) {
	guard, err := NewGuard(c)
	return Client{Guard: guard, Addresses: addresses, Patience: conf.ConnectTimeout.Get(c)}, err
}

// Connect dials all the masters at once, and returns the first session. Failing that, it returns the error that
// says most, with its cure.
func (c Client) Connect(ctx context.Context) (*Session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sessions, failures := make(chan *Session), make(chan error, len(c.Addresses))
	for _, address := range c.Addresses {
		go func() {
			session, err := c.dial(ctx, address, !c.Unchecked)
			if errors.Is(err, syscall.ECONNREFUSED) {
				failures <- fmt.Errorf("%w at spark://%s: check the address, or start one with `ferro master`", ErrNoMaster, address)
			} else if err != nil {
				failures <- fmt.Errorf("cannot use the master at spark://%s: %w", address, err)
			} else {
				select {
				case sessions <- session:
				case <-ctx.Done():
					session.Close()
					failures <- ctx.Err()
				}
			}
		}()
	}
	var worst error
	var stragglers <-chan time.Time
	for range c.Addresses {
		select {
		case session := <-sessions:
			return session, nil
		case <-stragglers:
			return nil, worst
		case err := <-failures:
			if worst == nil || telling(err) > telling(worst) {
				worst = err
			}
			// One that stands by may lead soon, and a silent one must not hold up the next try.
			if refusal, _ := errors.AsType[*Refusal](err); refusal.GetRetry() && stragglers == nil {
				stragglers = time.After(pingInterval)
			}
		}
	}
	return nil, worst
}

// telling ranks a failure to connect by how much it says of the cluster.
func telling(err error) int {
	switch {
	case !Temporary(err):
		return 3
	case Unreachable(err):
		return 0
	case errors.Is(err, ErrNoMaster):
		return 1
	}
	return 2
}

// Unreachable reports whether err is a dial that failed, so that nothing was sent. From [Client.Connect], which
// returns a refused dial as [ErrNoMaster], it means that no master's machine answered.
func Unreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// Temporary reports whether an exchange that failed so may succeed if it is tried again.
func Temporary(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return err != nil && !isLocal(err) && (!refused || refusal.Retry)
}

// isLocal reports whether an error is about a file on this machine.
func isLocal(err error) bool {
	_, local := errors.AsType[*fs.PathError](err)
	return local
}

// Retries returns the pauses between a client's tries to reach a master.
func Retries() backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 20 * time.Millisecond, Multiplier: 1.5, RandomizationFactor: 0.3, MaxInterval: 500 * time.Millisecond,
	}
}

// Use calls exchange with a session, which ends with ctx, or if the master falls silent.
func (c Client) Use(ctx context.Context, exchange func(*Session) error) error {
	session, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { session.Close() })()
	session.OnSilence(func() { session.Close() })
	return exchange(session)
}

// Persist is Use, again and again while it fails for a temporary cause. Once some master has answered, it gives up
// only when ctx ends, since a request may have been taken. trouble is told of each outage that lasts.
func (c Client) Persist(ctx context.Context, trouble func(error), exchange func(*Session) error) error {
	const lasting = 2 * time.Second
	reached, since, told := false, time.Now(), false
	for retries := Retries(); ; {
		err := c.Use(ctx, func(session *Session) error {
			began := time.Now()
			defer func() {
				if reached = true; time.Since(began) > pingInterval {
					since, told = time.Now(), false
					retries.Reset()
				}
			}()
			return exchange(session)
		})
		if !Temporary(err) || !reached && time.Since(since) >= c.Patience {
			return err
		} else if !told && time.Since(since) > lasting && ctx.Err() == nil {
			told = true
			trouble(err)
		}
		select {
		case <-time.After(retries.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Exchange sends one request, and returns its answer.
func Exchange[Answer proto.Message](session *Session, request proto.Message) (answer Answer, err error) {
	stream, err := session.Request(request)
	if err != nil {
		return answer, errGone
	}
	defer stream.Close()
	message, err := stream.Recv()
	if _, refused := errors.AsType[*Refusal](err); refused {
		return answer, err
	}
	answer, ok := message.(Answer)
	if !ok {
		return answer, errGone
	}
	return answer, nil
}

// Ask sends one request to the leader, once, and returns its answer.
func Ask[Answer proto.Message](ctx context.Context, c Client, request proto.Message) (answer Answer, err error) {
	err = c.Use(ctx, func(session *Session) (err error) {
		answer, err = Exchange[Answer](session, request)
		return err
	})
	return answer, err
}

// Insist is Ask through [Client.Persist], for a request that is safe to repeat.
func Insist[Answer proto.Message](ctx context.Context, c Client, trouble func(error), request proto.Message) (answer Answer, err error) {
	err = c.Persist(ctx, trouble, func(session *Session) (err error) {
		answer, err = Exchange[Answer](session, request)
		return err
	})
	return answer, err
}
