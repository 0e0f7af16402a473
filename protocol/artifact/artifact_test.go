package artifact

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/internal/sweep"
	"github.com/ferro-launch/ferro/protocol"
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// serve returns a store, a session with it, and a channel that has a value for each stream that it has served.
func serve(t *testing.T) (Store, *protocol.Session, <-chan struct{}) {
	store, listener, served := Open(t.TempDir()), must(protocol.Guard{}.Listen(t.Context(), "127.0.0.1", 0)), make(chan struct{}, 16)
	go protocol.Accept(t.Context(), listener, 10, func(conn *protocol.Conn) {
		_ = protocol.Guard{}.Serve(conn, func(stream *protocol.Stream) {
			store.Serve(stream, must(stream.Recv()))
			served <- struct{}{}
		})
	})
	return store, must(protocol.Guard{}.Dial(t.Context(), listener.Addr().String())), served
}

// Rule F2.
func TestAnArtifactTravelsOnce(t *testing.T) {
	store, session, _ := serve(t)
	for _, content := range []string{"", strings.Repeat("ferro", 300_000)} {
		source := filepath.Join(t.TempDir(), "source")
		must(0, os.WriteFile(source, []byte(content), 0o600))
		file, cache := must(Stat(source, "name")), Open(t.TempDir())
		must(0, file.Upload(session, nil))
		a := file.Artifact
		must(0, cache.Download(session, a))
		if path, have := cache.Path(a); !have || string(must(os.ReadFile(path))) != content {
			t.Errorf("%d bytes did not arrive", len(content))
		}
		if answer := must(must(session.Request(&protocol.PutArtifact{Artifact: a})).Recv()); !proto.Equal(answer, &protocol.Ack{}) {
			t.Errorf("the store answered %T to what it has", answer)
		}
		// Rule F1. Damage in the master's store does not reach a worker's.
		path, _ := store.Path(a)
		must(0, os.Remove(path))
		must(0, os.WriteFile(path, []byte(strings.ToUpper(content)+"!"), 0o600))
		if err := Open(t.TempDir()).Download(session, a); err == nil || !strings.Contains(err.Error(), "does not match its digest") {
			t.Errorf("got %v", err)
		}
	}
}

// Rule F1.
func TestABadUploadLeavesNothing(t *testing.T) {
	store, session, served := serve(t)
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte("whole")))
	for want, c := range map[string]struct {
		artifact *protocol.Artifact
		send     []proto.Message
	}{
		"limit is 16 GiB":           {&protocol.Artifact{Digest: digest, Size: maxSize + 1}, nil},
		"lower-case hex":            {&protocol.Artifact{Digest: "../escape"}, nil},
		"does not match its digest": {&protocol.Artifact{Digest: digest, Size: 5}, []proto.Message{&protocol.Chunk{Data: []byte("wrong")}, &protocol.Ack{}}},
		"cut short":                 {&protocol.Artifact{Digest: digest, Size: 5}, []proto.Message{&protocol.Chunk{Data: []byte("whole")}, &protocol.Heartbeat{}}},
	} {
		stream := must(session.Request(&protocol.PutArtifact{Artifact: c.artifact}))
		for _, message := range c.send {
			must(0, stream.Send(message))
		}
		var err error
		for err == nil {
			_, err = stream.Recv()
		}
		if <-served; !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, pattern := range []string{"/[^.]*", "/.incoming/*"} {
		if left := must(filepath.Glob(store.dir + pattern)); len(left) > 0 {
			t.Errorf("%q are left", left)
		}
	}
}

// Rule F3.
func TestNamesStayInTheFolder(t *testing.T) {
	store, session, _ := serve(t)
	file := must(Stat("artifact.go", "fine"))
	if err := store.Check(&protocol.Artifact{Digest: strings.Repeat("0", 64), Name: "fine"}); !protocol.Temporary(err) {
		t.Errorf("a missing artifact: %v", err)
	}
	must(0, file.Upload(session, nil))
	must(0, store.Check(file.Artifact))
	for _, name := range []string{"", ".", "..", "../x", "/x", "a/b", "a\x00"} {
		for _, a := range []*protocol.Artifact{{Name: name}, {Name: "fine", UnpackAs: cmp.Or(name, "x/")}} {
			if a.Digest, a.Size = file.Digest, file.Size; store.Check(a) == nil {
				t.Errorf("%v was allowed", a)
			}
		}
	}
}

// Rule F4.
func TestSweepKeepsWhatIsNeededOrNew(t *testing.T) {
	store := Open(t.TempDir())
	ages := map[string]time.Duration{"a": 9 * time.Hour, "b": 8 * time.Hour, "c": 3 * time.Hour, "d": 2 * time.Hour, "e": 0, "f": 0}
	for name, age := range ages {
		path := filepath.Join(store.dir, strings.Repeat(name, 64))
		must(0, os.WriteFile(path, make([]byte, 10), 0o600))
		must(0, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
	must(0, os.WriteFile(filepath.Join(store.dir, "notes"), nil, 0o600))
	for _, step := range []struct {
		maxSize int64
		left    string
	}{{100, "acdefn"}, {30, "adefn"}, {1, "aefn"}} {
		store.Sweep(sweep.Policy{Interval: time.Minute, MaxAge: 5 * time.Hour, MaxSize: step.maxSize}, map[string]bool{strings.Repeat("a", 64): true})
		left := ""
		for _, entry := range must(os.ReadDir(store.dir)) {
			left += entry.Name()[:1]
		}
		if left != step.left {
			t.Errorf("within %d bytes: %s are left, want %s", step.maxSize, left, step.left)
		}
	}
}
