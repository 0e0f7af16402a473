package hub

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/master/core"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/protocol"
)

// A rig is a hub that leads again and again, as a master's does, on a store that misbehaves on demand.
type rig struct {
	t   *testing.T
	hub *Hub

	mu      sync.Mutex // guards the rest
	failure error
	room    error
	gate    chan struct{} // saves wait until it is closed
	deposed bool
}

type faultyTerm struct {
	store.Term
	*rig
}

func (f faultyTerm) Save(records []store.Record) error {
	f.mu.Lock()
	gate := f.gate
	f.mu.Unlock()
	if gate != nil {
		<-gate
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure != nil {
		return f.failure
	}
	return f.Term.Save(records)
}

func (f faultyTerm) Leading() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.deposed && f.Term.Leading()
}

func (f faultyTerm) Room() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.room
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, hub: New(core.Config{
			MaxQueue: 10, RetainedSubmissions: 10, Heartbeat: time.Minute, WorkerTimeout: time.Hour, AwayLimit: time.Hour,
		}, zerolog.Nop())}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() {
			for memory := store.Memory(); ; {
				term, err := memory.Lead(ctx)
				if err != nil {
					return
				}
				lead, err := r.hub.Lead(faultyTerm{term, r})
				if err != nil {
					t.Error(err)
					return
				}
				lead(ctx)
			}
		})
		synctest.Wait()
		test(r)
	})
}

func (r *rig) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// A peer gathers what the hub sends it.
type peer struct {
	*Link
	t   *testing.T
	got chan string
}

func (r *rig) open(first proto.Message) peer {
	r.t.Helper()
	link, err := r.hub.Open(protocol.Full, first)
	if err != nil {
		r.t.Fatal(err)
	}
	p := peer{link, r.t, make(chan string, 100)}
	go func() {
		for message := range link.Messages {
			name := string(message.ProtoReflect().Descriptor().Name())
			switch m := message.(type) {
			case *protocol.Refusal:
				name += ": " + m.Reason
			case *protocol.Status:
				for _, s := range m.Submissions {
					name += " " + s.Name + ":" + s.State.String()
				}
			}
			p.got <- name
		}
		p.got <- "end"
	}()
	return p
}

// expect checks all that has come within two more seconds.
func (p peer) expect(want string) {
	p.t.Helper()
	time.Sleep(2 * time.Second)
	synctest.Wait()
	var got []string
	for len(p.got) > 0 {
		got = append(got, <-p.got)
	}
	if got := strings.Join(got, ", "); got != want {
		p.t.Errorf("got %q, want %q", got, want)
	}
}

func submit(name string) *protocol.Submit {
	return &protocol.Submit{Key: name, Job: &protocol.Job{
		Name: name, Arguments: []string{"x"}, Needs: &protocol.Needs{Driver: &protocol.Size{Cores: 1, MemoryMib: 1}},
	}}
}

func worker() *protocol.RegisterWorker {
	return &protocol.RegisterWorker{Id: "w", Cores: 1, MemoryMib: 1}
}

// Rule S2.
func TestNothingIsSentBeforeItsSave(t *testing.T) {
	withRig(t, func(r *rig) {
		w := r.open(worker())
		w.expect("WorkerRegistered")
		r.set(func() { r.gate = make(chan struct{}) })
		first, again, status := r.open(submit("a")), r.open(submit("a")), r.open(&protocol.GetStatus{})
		w.Send(&protocol.Heartbeat{})
		for _, p := range []peer{w, first, again, status} {
			p.expect("")
		}
		close(r.gate)
		w.expect("StartAttempt, Heartbeat")
		for _, p := range []peer{first, again, status} {
			p.expect("Status a:SUBMITTED, end")
		}
	})
}

// Rule S2.
func TestNothingIsSentOnceAnotherMayLead(t *testing.T) {
	withRig(t, func(r *rig) {
		w := r.open(worker())
		w.expect("WorkerRegistered")
		r.set(func() { r.deposed = true })
		w.Send(&protocol.Heartbeat{})
		w.expect("end")
		if r.hub.Leading() == nil {
			t.Error("it says that it leads")
		}
	})
}

// Rule S2.
func TestAFailingStore(t *testing.T) {
	withRig(t, func(r *rig) {
		r.open(submit("kept")).expect("Status kept:SUBMITTED, end")
		r.set(func() { r.failure = errors.New("no space") })
		r.open(submit("dropped")).expect("end")

		// Workers keep their leases and users can look, but nothing is started or promised.
		w := r.open(worker())
		w.expect("WorkerRegistered")
		w.Send(&protocol.Heartbeat{})
		w.expect("Heartbeat")
		r.open(&protocol.GetStatus{}).expect("Status kept:SUBMITTED, end")
		r.open(submit("dropped")).expect("Refusal: the master cannot save its state, so it takes no new work: no space, end")
		kill := r.open(&protocol.Kill{All: true})
		kill.expect("")

		r.set(func() { r.failure = nil })
		kill.expect("KillAccepted, end")
		w.expect("StartAttempt, StopAttempt")
		r.open(submit("new")).expect("Status new:SUBMITTED, end")
		r.open(&protocol.GetStatus{}).expect("Status kept:SUBMITTED new:SUBMITTED, end")
	})
}

// Rule S2.
func TestAStoreWithNoRoomTakesNoNewWork(t *testing.T) {
	withRig(t, func(r *rig) {
		r.open(submit("a")).expect("Status a:SUBMITTED, end")
		r.set(func() { r.room = errors.New("no room") })
		r.open(submit("b")).expect("Refusal: no room, end")
		r.open(&protocol.Kill{All: true}).expect("KillAccepted, end")
		r.set(func() { r.room = nil })
		r.open(submit("b")).expect("Status b:SUBMITTED, end")
	})
}
