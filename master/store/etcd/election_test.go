package etcd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/storetest"
)

const puppetVariable = "FERRO_TEST_ETCD_PUPPET"

// puppet is a master in a process of its own, with the real lease. It obeys its stdin.
func puppet(url string) {
	s, err := Open([]string{url}, prefix, "master:7077", nil, zerolog.New(os.Stderr))
	if err != nil {
		panic(err)
	}
	var term store.Term
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		var answer any
		switch orders.Text() {
		case "lead":
			term, answer = s.Lead(context.Background())
		case "leading":
			answer = term.Leading()
		case "save":
			answer = term.Save([]store.Record{storetest.Put("key", "puppet")})
		}
		fmt.Println(orders.Text(), "->", answer)
	}
}

func startPuppet(t *testing.T, url string) *harness.Process {
	return harness.Start(t, conf.Env{puppetVariable: url, "GORACE": "atexit_sleep_ms=0"}, harness.Must(os.Executable())(t))
}

// leadingPuppet returns a puppet that leads and has saved.
func leadingPuppet(t *testing.T, url string) *harness.Process {
	p := startPuppet(t, url)
	harness.Eventually(t, "the puppet has saved", func() bool { return p.Ask("lead") == "<nil>" && p.Ask("save") == "<nil>" })
	return p
}

// logTo sends a store's log to a file, and returns what waits for words in it.
func logTo(t *testing.T, s *sharedStore) (await func(words string)) {
	file := harness.Must(os.Create(t.TempDir() + "/log"))(t)
	t.Cleanup(func() { file.Close() })
	s.log = zerolog.New(file)
	return func(words string) {
		harness.Eventually(t, "the log says "+words, func() bool {
			return strings.Contains(string(harness.Must(os.ReadFile(file.Name()))(t)), words)
		})
	}
}

// standBy calls Lead in the background. The channel gets the term, or nil.
func standBy(t *testing.T, s store.Store) <-chan store.Term {
	led := make(chan store.Term, 1)
	go func() {
		term, _ := s.Lead(t.Context())
		led <- term
	}()
	return led
}

func TestKilledLeaderIsReplaced(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	leadingPuppet(t, url).Signal(syscall.SIGKILL)
	killed := time.Now()
	term := storetest.Lead(t, open(t, prefix, url))
	t.Logf("failover took %v", time.Since(killed))
	storetest.Equal(t, term.Records(), storetest.Put("key", "puppet"))
}

func TestPausedLeaderKnowsAsItWakes(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	link := startProxy(t, url)
	paused := leadingPuppet(t, link.url)
	paused.Pause()
	term := storetest.Lead(t, open(t, prefix, url))
	link.budget.Store(0) // It must know without etcd.
	fmt.Fprintln(paused.Input, "leading")
	paused.Signal(syscall.SIGCONT)
	if paused.Await(`leading -> (.*)\n`) != "false" || !strings.Contains(paused.Ask("save"), "lapsed") {
		t.Fatal("it still leads")
	}
	link.budget.Store(unlimited)
	term.End()
	if answer := paused.Ask("lead"); answer != "<nil>" {
		t.Fatal(answer)
	}
}

func TestStandbysTakeTurns(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	leader, led := storetest.Lead(t, open(t, prefix, url)), make(chan store.Term)
	const standbys = 3
	for range standbys {
		s := open(t, prefix, url)
		await := logTo(t, s)
		go func() { led <- <-standBy(t, s) }()
		await("standing by")
	}
	for i := range standbys {
		turn := storetest.Put("turn", fmt.Sprint(i))
		storetest.Save(t, leader, turn)
		ended := time.Now()
		leader.End()
		next := <-led
		t.Logf("handover took %v", time.Since(ended))
		if storetest.Equal(t, next.Records(), turn); next.Epoch() <= leader.Epoch() || next.Cluster() != leader.Cluster() {
			t.Fatalf("epoch %d of %s follows epoch %d of %s", next.Epoch(), next.Cluster(), leader.Epoch(), leader.Cluster())
		}
		leader = next
	}
}

func TestDeposedLeaderIsFenced(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	old, s := open(t, prefix, url), open(t, prefix, url)
	var next store.Term
	depose := func() {}
	tapWrites(old, func(send func() error) error { depose(); return send() })
	term := storetest.Lead(t, old)
	depose = func() {
		do(t, s, clientv3.OpDelete(prefix+leaderKey))
		next = storetest.Lead(t, s)
		<-term.Done()
	}
	storetest.Says(t, term.Save(storetest.Many(1, 1)), "no longer leads")
	storetest.Ended(t, term)
	term.End()
	storetest.Save(t, next, storetest.Put("key", "next"))
	next.End()
	storetest.Equal(t, storetest.Lead(t, s).Records(), storetest.Put("key", "next"))
}

func TestLeaderCutOffInALargeBatchSavesNone(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	link := startProxy(t, url)
	cut, s := open(t, prefix, link.url), open(t, prefix, url)
	cut.leaseSeconds = 3
	var term store.Term
	before := storetest.Many(10, 1)
	harness.Eventually(t, "a part of the batch is stored", func() bool {
		link.budget.Store(unlimited)
		if term = storetest.Lead(t, cut); term.Save(before) != nil {
			return false
		}
		link.budget.Store(5 * partSize / 2)
		storetest.Says(t, term.Save(storetest.Many(3000, 1000)), "lapsed")
		return do(t, s, clientv3.OpGet(prefix+"journal/", clientv3.WithPrefix(), clientv3.WithCountOnly())).Get().Count >= 3
	})
	storetest.Ended(t, term)

	term = storetest.Lead(t, s)
	storetest.Equal(t, term.Records(), before...)
	storetest.Save(t, term, storetest.Put("z", "after"))
	term.End()
	storetest.Equal(t, storetest.Lead(t, s).Records(), append(before, storetest.Put("z", "after"))...)
}

func TestRidesThroughAnOutage(t *testing.T) {
	t.Parallel()
	link := startProxy(t, harness.StartEtcd(t))
	link.budget.Store(0)
	s := open(t, prefix, link.url)
	await := logTo(t, s)
	led := standBy(t, s)
	await("trying again")
	link.budget.Store(unlimited)
	term := <-led

	link.budget.Store(0)
	saved := make(chan error)
	go func() { saved <- term.Save(storetest.Many(1, 1)) }()
	harness.Eventually(t, "a request is lost", func() bool { return link.budget.Load() < 0 })
	link.budget.Store(unlimited)
	harness.Must(0, <-saved)(t)
}

func TestLeadsPastAMemberThatHangs(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	hung := startProxy(t, url)
	running := storetest.Lead(t, open(t, prefix, hung.url, url)).(*term)
	deadline := func() time.Time {
		running.mu.Lock()
		defer running.mu.Unlock()
		return running.deadline
	}
	hung.hang.Store(true)
	goal := deadline().Add(4 * renewEvery)
	for _, r := range storetest.Many(20, 1) {
		storetest.Save(t, running, r)
	}
	harness.Eventually(t, "the lease is renewed", func() bool { return deadline().After(goal) })
}

func TestCloseEndsAWaitingLead(t *testing.T) {
	t.Parallel()
	url := harness.StartEtcd(t)
	storetest.Lead(t, open(t, prefix, url))
	s := open(t, prefix, url)
	await := logTo(t, s)
	led := standBy(t, s)
	await("standing by")
	s.Close()
	if _, err := s.Lead(t.Context()); <-led != nil || !errors.Is(err, errClosed) {
		t.Fatal(err)
	}
}

func TestLogsWhyEtcdIsOutOfReach(t *testing.T) {
	t.Parallel()
	s := open(t, prefix, strings.Replace(harness.StartEtcd(t), "http:", "https:", 1))
	await := logTo(t, s)
	standBy(t, s)
	await("handshake failed")
}
