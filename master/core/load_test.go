package core

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// A load is a cluster with no faults, whose every job works for a second.
type load struct {
	*Cluster
	now      time.Time
	workers  Peer // they are the first peers
	lastPeer Peer
	executor *protocol.Profile          // what drivers ask for, or nil
	waiting  map[Peer]*protocol.Attempt // the drivers that have no executor yet
	soon     [5][]Event                 // by how many ticks from now
	finished int
}

func newLoad(workers int, cores int32, memory int64) *load {
	l := &load{Cluster: New(defaults()), now: origin, workers: Peer(workers), waiting: map[Peer]*protocol.Attempt{}}
	for i := range workers {
		l.open(&protocol.RegisterWorker{Id: fmt.Sprint(i), Cores: cores, MemoryMib: memory, Sparks: []*protocol.Spark{{Version: "4"}}})
	}
	return l
}

func (l *load) open(message proto.Message) {
	l.lastPeer++
	l.step(Event{l.lastPeer, message})
}

func (l *load) step(event Event) {
	for _, send := range l.Step(l.now, event).Send {
		switch m := send.Message.(type) {
		case *protocol.StartAttempt:
			l.report(1, m.Attempt, protocol.Attempt_RUNNING)
			if m.Job != nil && l.executor == nil {
				l.report(4, m.Attempt, protocol.Attempt_EXITED)
			} else if m.Job != nil {
				l.lastPeer++
				l.waiting[l.lastPeer] = m.Attempt
				l.soon[2] = append(l.soon[2], Event{l.lastPeer, &protocol.RegisterApplication{
					LaunchId: m.Attempt.Key().String(), SparkVersion: "4", Command: &protocol.Command{}, Profile: proto.CloneOf(l.executor),
				}})
			}
		case *protocol.Attempt:
			if driver := l.waiting[send.To]; driver != nil {
				delete(l.waiting, send.To)
				l.report(4, driver, protocol.Attempt_EXITED)
			}
		case *protocol.StopAttempt:
			l.soon[2] = append(l.soon[2], Event{send.To, &protocol.Attempt{Owner: m.Owner, Id: m.Id, State: protocol.Attempt_KILLED}})
		case *protocol.ForgetAttempt:
			if strings.HasPrefix(m.Owner, "driver-") {
				l.finished++
			}
		}
	}
}

func (l *load) report(ticks int, a *protocol.Attempt, state protocol.Attempt_State) {
	l.soon[ticks] = append(l.soon[ticks], Event{l.workersByID[a.WorkerId].peer, &protocol.Attempt{Owner: a.Owner, Id: a.Id, State: state}})
}

// run queues the jobs, and plays until they have finished or ten minutes have passed. Each second every worker sends a
// heartbeat, and a page of status is read.
func (l *load) run(t testing.TB, jobs int, needs *protocol.Needs) {
	for range jobs {
		l.open(&protocol.Submit{Job: &protocol.Job{Arguments: []string{"x"}, Needs: needs, TimeoutMs: time.Hour.Milliseconds()}})
	}
	for tick := 0; l.finished < jobs; tick++ {
		if l.now = l.now.Add(Tick); l.now.Sub(origin) > 10*time.Minute {
			t.Fatalf("only %d of %d jobs have finished", l.finished, jobs)
		}
		due := l.soon[1]
		l.soon = [5][]Event{1: l.soon[2], l.soon[3], l.soon[4]}
		for _, event := range append(due, Event{}) {
			l.step(event)
		}
		if tick%4 == 0 {
			for peer := range l.workers {
				l.step(Event{peer + 1, &protocol.Heartbeat{}})
			}
			l.open(&protocol.GetStatus{Limit: 50})
		}
	}
}

// Rule C4.
func TestTwentyJobsAtOnceAllFinish(t *testing.T) {
	size := &protocol.Size{Cores: 1, MemoryMib: 1024}
	for name, test := range map[string]struct {
		memory   int64
		executor *protocol.Profile
	}{
		"short of cores":            {64 << 10, &protocol.Profile{MemoryMib: 1024}},
		"short of memory":           {3 << 10, &protocol.Profile{MemoryMib: 1024}},
		"more cores than declared":  {64 << 10, &protocol.Profile{MemoryMib: 1024, Cores: 2}},
		"more memory than declared": {4 << 10, &protocol.Profile{MemoryMib: 2048}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoad(1, 4, test.memory)
			l.executor = test.executor
			l.run(t, 20, &protocol.Needs{Spark: true, Driver: size, Executor: size})
		})
	}
}

// BenchmarkQueue's cost per job must not grow with the cluster and its queue.
func BenchmarkQueue(b *testing.B) {
	size := &protocol.Size{Cores: 1, MemoryMib: 1024}
	for _, kind := range []struct {
		name     string
		memory   int64
		needs    *protocol.Needs
		executor *protocol.Profile
	}{
		{"short-of-cores", 64 << 10, &protocol.Needs{Driver: size}, nil},
		{"short-of-memory", 3 << 10, &protocol.Needs{Driver: size}, nil},
		{"with-executors", 64 << 10, &protocol.Needs{Spark: true, Driver: size, Executor: size}, &protocol.Profile{Cores: 1, MemoryMib: 1024, Executors: new(int32(1))}},
	} {
		for _, workers := range []int{100, 1000} {
			jobs := 100 * workers
			b.Run(fmt.Sprintf("%s/workers=%d/jobs=%d", kind.name, workers, jobs), func(b *testing.B) {
				for b.Loop() {
					l := newLoad(workers, 4, kind.memory)
					l.executor = kind.executor
					l.run(b, jobs, kind.needs)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*jobs), "ns/job")
			})
		}
	}
}
