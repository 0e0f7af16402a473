package etcd

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferro-launch/ferro/internal/harness"
)

// A proxy stands between a master and etcd, and fails on demand.
type proxy struct {
	url    string
	budget atomic.Int64 // how many more bytes may go to etcd; once it is spent, every connection is cut
	hang   atomic.Bool  // while it is set, all is swallowed
}

const unlimited = 1 << 60

func startProxy(t *testing.T, etcd string) *proxy {
	listener := harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	p := &proxy{url: "http://" + listener.Addr().String()}
	p.budget.Store(unlimited)
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			master, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(etcd, "http://"))
			if err != nil {
				master.Close()
				continue
			}
			running.Go(func() { p.pipe(master, server, func(n int) bool { return p.budget.Add(int64(-n)) > 0 }) })
			running.Go(func() { p.pipe(server, master, func(int) bool { return true }) })
		}
	})
	return p
}

func (p *proxy) pipe(from, to net.Conn, allow func(bytes int) bool) {
	defer from.Close()
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !allow(n) {
			return
		}
		if !p.hang.Load() {
			_, _ = to.Write(buffer[:n]) // The other pipe sees a failure.
		}
	}
}
