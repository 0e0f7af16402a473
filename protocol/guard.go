package protocol

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
)

// An Access is what a peer may do.
type Access int

// The kinds of access, least first.
const (
	Monitor Access = iota + 1 // read status and metrics, and kill by id
	Full
)

// Allows refuses the first message of a stream that needs more access (A4).
func (a Access) Allows(request proto.Message) error {
	switch m := request.(type) {
	case *GetStatus, *Watch:
		return nil
	case *Kill:
		if !m.All {
			return nil
		}
	}
	return a.NeedFull()
}

// Censor removes from an answer what the peer may not read: for a monitor, the lines of logs that reasons quote.
func (a Access) Censor(answer proto.Message) {
	if a == Full {
		return
	}
	switch m := answer.(type) {
	case *Notice:
		m.Text = Brief(m.Text)
	case *Attempt:
		m.Reason = Brief(m.Reason)
	case *Status:
		var attempts []*Attempt
		for _, s := range m.Submissions {
			s.Reason, attempts = Brief(s.Reason), append(attempts, s.Attempts...)
		}
		for _, app := range m.Applications {
			app.Reason, attempts = Brief(app.Reason), append(attempts, app.Executors...)
		}
		for _, attempt := range attempts {
			a.Censor(attempt)
		}
	}
}

// NeedFull refuses any access but [Full].
func (a Access) NeedFull() error {
	if a != Full {
		return Refuse("a monitor may only read status and kill by id: give the cluster secret")
	}
	return nil
}

// A Guard is the one check on every connection. The zero Guard admits only this OS user, on loopback.
type Guard struct {
	secret            string
	trusted, monitors []netip.Prefix
	keys              *keys // nil without a secret
}

// NewGuard returns the guard that settings ask for. They must have passed [conf.Conf.Check].
func NewGuard(c *conf.Conf) (Guard, error) {
	secret, err := c.ClusterSecret()
	return Guard{secret, conf.TrustedNetworks.Get(c), conf.MonitorNetworks.Get(c), newKeys(secret)}, err
}

// Secret returns the cluster secret, or "".
func (g Guard) Secret() string { return g.secret }

// IsSecret reports whether text is the cluster secret.
func (g Guard) IsSecret(text string) bool {
	return g.secret != "" && subtle.ConstantTimeCompare([]byte(text), []byte(g.secret)) == 1
}

// Admit applies A2 to the other end of a connection, which may have proved the secret.
func (g Guard) Admit(conn *Conn, proven bool) (Access, error) {
	local, peer := endpoint(conn.LocalAddr()), endpoint(conn.RemoteAddr())
	within := func(networks []netip.Prefix) bool {
		return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(peer.Addr().WithZone("")) })
	}
	if conn.excess != nil {
		return 0, conn.excess
	} else if proven || within(g.trusted) {
		return Full, nil
	}
	cause := fmt.Sprintf("%v is not on loopback or in %s", peer.Addr(), conf.TrustedNetworks.Key)
	if peer.Addr().IsLoopback() {
		owned, err := ownedBy(os.Geteuid(), peer, local)
		if owned {
			return Full, nil
		} else if err != nil && !within(g.monitors) {
			return 0, fmt.Errorf("cannot tell which user is at %v: %w", peer, err)
		}
		cause = "the two ends of the connection belong to different OS users"
	}
	if within(g.monitors) {
		return Monitor, nil
	}
	return 0, Refuse("%s: give both ends the same cluster secret, in %s", cause, conf.SecretFile.Key)
}

func endpoint(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

// Bindable applies A1. It returns the address to bind for a host.
func (g Guard) Bindable(ctx context.Context, host string) (netip.Addr, error) {
	ip, err := Resolve(ctx, host)
	if err == nil && !ip.IsLoopback() && g.secret == "" && len(g.trusted) == 0 {
		err = fmt.Errorf("%s is not a loopback address, so other machines could run code here: set %s, or list their networks in %s",
			host, conf.SecretFile.Key, conf.TrustedNetworks.Key)
	}
	return ip, err
}

// ErrInUse is the cause of a failure to bind a port that something else has.
var ErrInUse = errors.New("is in use: stop what listens there, or choose another port")

// Listen binds a port of a host. Port 0 means any free port.
func (g Guard) Listen(ctx context.Context, host string, port int) (net.Listener, error) {
	ip, err := g.Bindable(ctx, host)
	if err != nil {
		return nil, err
	}
	address := netip.AddrPortFrom(ip, uint16(port))
	listener, err := net.Listen("tcp", address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%v %w", address, ErrInUse)
	} else if err != nil {
		return nil, fmt.Errorf("%w: choose another address or port", err)
	}
	return listener, nil
}

// portTries is how many ports after the wanted one are tried, as in Spark.
const portTries = 16

// ListenNear binds the wanted port, or if that is in use one soon after it, or else any.
func (g Guard) ListenNear(ctx context.Context, host string, port int) (net.Listener, error) {
	for next := port; next != 0 && next <= min(port+portTries, 1<<16-1); next++ {
		if listener, err := g.Listen(ctx, host, next); !errors.Is(err, ErrInUse) {
			return listener, err
		}
	}
	return g.Listen(ctx, host, 0)
}
