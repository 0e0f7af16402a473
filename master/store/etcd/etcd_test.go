package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/internal/seal"
	"github.com/ferro-launch/ferro/master/store/storetest"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(puppetVariable); url != "" {
		puppet(url)
		return
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop"))
}

const prefix = "/ferro/"

// open returns a store whose lease is so long that no load on the machine makes it lapse.
func open(t testing.TB, prefix string, urls ...string) *sharedStore {
	s := harness.Must(Open(urls, prefix, "master:7077", nil, zerolog.Nop()))(t).(*sharedStore)
	s.leaseSeconds = 60
	t.Cleanup(func() { s.Close() })
	return s
}

// do runs an operation behind the masters' backs.
func do(t *testing.T, s *sharedStore, op clientv3.Op) clientv3.OpResponse {
	t.Helper()
	return harness.Must(persist(t.Context(), s.pool, func(ctx context.Context, c *clientv3.Client) (clientv3.OpResponse, error) { return c.Do(ctx, op) }))(t)
}

// dump returns all the keys under the store's prefix, with their values and revisions, once nobody leads.
func dump(t *testing.T, s *sharedStore) string {
	harness.Eventually(t, "nobody leads", func() bool { return do(t, s, clientv3.OpGet(s.prefix+leaderKey)).Get().Count == 0 })
	return fmt.Sprint(do(t, s, clientv3.OpGet(s.prefix, clientv3.WithPrefix())).Get().Kvs)
}

// A tap sees each of a store's transactions, and sends it as it sees fit.
type tap struct {
	etcdserverpb.KVClient
	see func(request *etcdserverpb.TxnRequest, send func() error) error
}

func tapTxns(s *sharedStore, see func(request *etcdserverpb.TxnRequest, send func() error) error) {
	c := s.pool.current()
	c.KV = clientv3.NewKVFromKVClient(tap{clientv3.RetryKVClient(c), see}, c)
}

func tapWrites(s *sharedStore, write func(send func() error) error) {
	tapTxns(s, func(request *etcdserverpb.TxnRequest, send func() error) error {
		if request.Success[len(request.Success)-1].GetRequestPut() == nil {
			return send()
		}
		return write(send)
	})
}

func (p tap) Txn(ctx context.Context, request *etcdserverpb.TxnRequest, options ...grpc.CallOption) (*etcdserverpb.TxnResponse, error) {
	var reply *etcdserverpb.TxnResponse
	err := p.see(request, func() (err error) {
		reply, err = p.KVClient.Txn(context.WithoutCancel(ctx), request, options...)
		return err
	})
	return reply, err
}

func TestStore(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		return func() store.Store { return open(t, t.Name(), url) }
	})
}

func TestBadEndpoints(t *testing.T) {
	for endpoints, says := range map[string]string{
		"":                                     "no etcd endpoint",
		"127.0.0.1:1":                          `"127.0.0.1:1" is not`,
		"http://127.0.0.1":                     "http://HOST:PORT",
		"http://user:secret@127.0.0.1:1":       "user name",
		"http://127.0.0.1:1 ftp://127.0.0.1:1": "ftp",
	} {
		_, err := Open(strings.Fields(endpoints), prefix, "master:7077", nil, zerolog.Nop())
		storetest.Says(t, err, says)
	}
}

func TestRefusedPrefixIsUntouched(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	put := func(key string, value []byte) func(string) clientv3.Op {
		return func(prefix string) clientv3.Op { return clientv3.OpPut(prefix+key, string(value)) }
	}
	remove := func(key string) func(string) clientv3.Op {
		return func(prefix string) clientv3.Op { return clientv3.OpDelete(prefix + key) }
	}
	for name, c := range map[string]struct {
		harm func(prefix string) clientv3.Op
		says string
	}{
		"newer":          {put(seal.HeadKey, seal.WrapHead(head{Format: store.Format + 1})), "newer Ferro"},
		"garbage head":   {put(seal.HeadKey, []byte("garbage")), "damaged"},
		"no head":        {remove(seal.HeadKey), "no head"},
		"lost part":      {remove(partKey(1)), "missing"},
		"lost last part": {remove(partKey(2)), "missing"},
		"misplaced part": {put(partKey(1), seal.Wrap(partKey(0), appendRecord(nil, "key", nil))), "checksum"},
		"malformed part": {put(partKey(2), seal.Wrap(partKey(2), []byte{9})), "malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, name, url)
			term := storetest.Lead(t, s)
			for _, r := range storetest.Many(3, 10) {
				storetest.Save(t, term, r)
			}
			term.End()
			do(t, s, c.harm(s.prefix))
			before := dump(t, s)
			storetest.Refused(t, open(t, name, url), s.prefix, url, c.says)
			if after := dump(t, s); after != before {
				t.Fatalf("%s\nbecame\n%s", before, after)
			}
		})
	}
}

func TestSmallBatchIsOneRequestAndTheJournalStaysShort(t *testing.T) {
	t.Parallel()
	s, writes := open(t, prefix, harness.StartEtcd(t)), 0
	tapWrites(s, func(send func() error) error { writes++; return send() })
	term, records := storetest.Lead(t, s), storetest.Many(2000, 100)
	storetest.Save(t, term, records...)
	const saves = 300
	writes = 0
	for range saves {
		storetest.Save(t, term, records[:200]...)
	}
	parts := do(t, s, clientv3.OpGet(prefix+"journal/", clientv3.WithPrefix(), clientv3.WithCountOnly())).Get().Count
	if writes != saves || parts > saves/4 {
		t.Fatalf("%d saves took %d requests, and left %d parts", saves, writes, parts)
	}
	term.End()
	storetest.Equal(t, storetest.Lead(t, s).Records(), records...)
}

func TestLoadingPages(t *testing.T) {
	t.Parallel()
	s := open(t, prefix, harness.StartEtcd(t))
	term, records := storetest.Lead(t, s), storetest.Many(pageParts+2, 1)
	for _, r := range records {
		storetest.Save(t, term, r)
	}
	term.End()
	storetest.Equal(t, storetest.Lead(t, s).Records(), records...)
}

func TestLostReplyAndLateRequestWriteOnce(t *testing.T) {
	t.Parallel()
	s := open(t, prefix, harness.StartEtcd(t))
	var sent []func() error
	tapWrites(s, func(send func() error) error {
		if sent = append(sent, send); len(sent)%2 == 1 {
			return errors.Join(send(), errors.New("the reply was lost"))
		}
		return send()
	})
	term, large := storetest.Lead(t, s), storetest.Many(1, partSize)[0]
	storetest.Save(t, term, large, storetest.Put("z", "1"))
	storetest.Save(t, term, storetest.Put("z", "2"))
	for _, send := range sent[:len(sent)-2] {
		harness.Must(0, send())(t)
	}
	term.End()
	storetest.Equal(t, storetest.Lead(t, s).Records(), large, storetest.Put("z", "2"))
}

func TestSaveFailsIfTheHeadIsChanged(t *testing.T) {
	t.Parallel()
	s := open(t, prefix, harness.StartEtcd(t))
	term := storetest.Lead(t, s)
	do(t, s, clientv3.OpPut(prefix+seal.HeadKey, "another program's"))
	storetest.Says(t, term.Save(storetest.Many(1, 1)), "prefix of its own")
	storetest.Ended(t, term)
}

func TestNoSpace(t *testing.T) {
	t.Parallel()
	s := open(t, prefix, harness.StartEtcd(t, "--quota-backend-bytes=1000000"))
	term := storetest.Lead(t, s)
	storetest.Save(t, term, storetest.Put("key", "value"))
	harness.Must(0, term.Room())(t)
	if _, err := s.pool.current().Put(t.Context(), "other", string(make([]byte, 1<<20))); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Fatal(err)
	}
	harness.Eventually(t, "there is no room", func() bool { return term.Room() != nil })
	storetest.Says(t, term.Room(), "NOSPACE", "alarm disarm")
	storetest.Says(t, term.Save(storetest.Many(1, 1)), "NOSPACE", "alarm disarm")
	storetest.Ended(t, term)

	harness.Must(s.pool.current().AlarmDisarm(t.Context(), &clientv3.AlarmMember{}))(t)
	term = storetest.Lead(t, s)
	harness.Must(0, term.Room())(t)
	storetest.Equal(t, term.Records(), storetest.Put("key", "value"))
}

func TestCompactsOnlyAnEtcdOfItsOwn(t *testing.T) {
	t.Parallel()
	s, looks := open(t, prefix, harness.StartEtcd(t)), new(atomic.Int64)
	s.history = 10 * time.Millisecond
	tapTxns(s, func(request *etcdserverpb.TxnRequest, send func() error) error {
		if string(request.Success[0].GetRequestRange().GetKey()) == "\x00" {
			looks.Add(1)
		}
		return send()
	})
	compacted := func() bool {
		_, err := s.pool.current().Get(t.Context(), "any", clientv3.WithRev(1))
		return errors.Is(err, rpctypes.ErrCompacted)
	}
	for _, other := range []string{"/earlier", "/ferro2"} {
		do(t, s, clientv3.OpPut(other, ""))
		term, enough := storetest.Lead(t, s), looks.Load()+5
		harness.Eventually(t, "the leader has looked", func() bool { return looks.Load() > enough })
		if term.End(); compacted() {
			t.Fatalf("the history of %s is gone", other)
		}
		do(t, s, clientv3.OpDelete(other))
	}
	storetest.Lead(t, s)
	harness.Eventually(t, "etcd is compacted", compacted)
}

func FuzzReplay(f *testing.F) {
	f.Add(appendRecord(appendRecord(appendRecord(nil, "a", []byte("value")), "b", []byte{}), "a", nil))
	f.Fuzz(func(t *testing.T, journal []byte) {
		first, second := state{values: map[string][]byte{}}, state{values: map[string][]byte{}}
		if first.replay(journal) != nil {
			return
		}
		var again []byte
		for key, value := range first.values {
			again = appendRecord(again, key, value)
		}
		harness.Must(0, second.replay(again))(t)
		if storetest.Equal(t, second.records(), first.records()...); first.size != second.size {
			t.Fatalf("the size is %d, want %d", first.size, second.size)
		}
	})
}

func BenchmarkLead(b *testing.B) { storetest.BenchmarkLead(b, open(b, prefix, harness.StartEtcd(b))) }
func BenchmarkSave(b *testing.B) { storetest.BenchmarkSave(b, open(b, prefix, harness.StartEtcd(b))) }
