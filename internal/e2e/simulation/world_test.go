package simulation

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sort"
	"time"

	"github.com/ferro-launch/ferro/master/core"
	"github.com/ferro-launch/ferro/protocol"
	workercore "github.com/ferro-launch/ferro/worker/core"
)

const (
	ms = time.Millisecond

	storm    = 20 * time.Second // how long faults go on
	deadline = 10 * time.Minute // by when all must have ended
)

var origin = time.Date(2027, 1, 2, 6, 0, 0, 0, time.UTC)

// A world is one schedule. All that happens in it follows from its seed.
type world struct {
	*rand.Rand
	now    time.Duration
	agenda []action // the next is last
	counts map[string]int

	config   core.Config
	store    map[string][]byte
	leader   *master // nil between terms
	deposed  *master // the one before, which may not know
	machines []*machine
	streams  []*end
	jobs     []*job
	ledger
}

type action struct {
	at time.Duration
	do func()
}

// A violation is a broken promise.
type violation string

// run plays one schedule, and adds what happened in it to counts. It returns the first violation or panic.
func run(seed uint64, counts map[string]int) (failure any) {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), counts: counts, store: map[string][]byte{}, ledger: newLedger()}
	defer func() {
		failure = recover()
		if _, known := failure.(violation); failure != nil && !known {
			failure = fmt.Sprintf("%v\n%s", failure, debug.Stack())
		}
	}()
	w.populate()
	for w.now < storm || !w.settled() {
		w.require(w.now < deadline, "everything ends", "something is left")
		for until := w.now + time.Second; w.now < until; {
			next := w.agenda[len(w.agenda)-1]
			w.agenda, w.now = w.agenda[:len(w.agenda)-1], next.at
			next.do()
		}
	}
	w.checkRestore()
	return nil
}

func (w *world) populate() {
	w.config = core.Config{
		SpreadOut: w.oneIn(2), SpreadOutDrivers: w.oneIn(2), WorkerPolicy: "CORES_FREE_DESC", MaxDrivers: pick(w, 0, 0, 3),
		MaxExecutorRetries: 3, MaxQueue: 100, RetainedApplications: pick(w, 100, 100, 1), RetainedSubmissions: 100,
		Heartbeat: 500 * ms, WorkerTimeout: 4 * time.Second, SuperviseLease: 5 * time.Second, AwayLimit: 7 * time.Second, Cluster: "c",
	}
	w.lead()
	for i := range 1 + w.IntN(3) {
		w.machines = append(w.machines, newMachine(w, i))
	}
	for i := range 3 + w.IntN(5) {
		w.jobs = append(w.jobs, newJob(w, i))
	}
	for range w.IntN(12) {
		w.after(w.upTo(storm), w.fault)
	}
	w.every(core.Tick, func() {
		if w.leader != nil {
			w.leader.step(core.Event{})
		}
	})
	w.every(workercore.TickInterval, func() {
		for _, m := range w.machines {
			m.tick()
		}
	})
}

// fault does harm at any moment. Crashes within an event's effects, delays and repeats come from [world.mishap].
func (w *world) fault() {
	m := pick(w, w.machines...)
	switch w.IntN(10) {
	case 0:
		w.leader.crash("master crashed")
	case 1:
		w.leader.depose()
	case 2:
		m.daemon.crash("worker crashed")
	case 3:
		m.reboot()
	case 4:
		m.daemon.step(workercore.Leave{})
	case 5, 6:
		w.count("partition")
		m.apartUntil = w.now + w.upTo(2*w.config.AwayLimit)
	default:
		if w.streams = slices.DeleteFunc(w.streams, func(e *end) bool { return e.closed }); len(w.streams) > 0 {
			w.count("stream cut")
			pick(w, w.streams...).cut()
		}
	}
}

// settled reports whether every client has its outcome, and nothing is left on any machine or held by the master.
func (w *world) settled() bool {
	return w.leader != nil && len(w.leader.unsaved) == 0 &&
		!slices.ContainsFunc(w.jobs, func(j *job) bool { return !j.told }) &&
		!slices.ContainsFunc(w.machines, func(m *machine) bool { return len(m.records)+len(m.processes) > 0 }) &&
		idle(w.status(w.leader.cluster, ""))
}

func idle(status *protocol.Status) bool {
	return !slices.ContainsFunc(status.Workers, func(w *protocol.Worker) bool { return w.CoresUsed > 0 || w.State != protocol.Worker_ALIVE }) &&
		!slices.ContainsFunc(status.Applications, func(a *protocol.Application) bool { return !a.State.Final() })
}

func (w *world) clock() time.Time { return origin.Add(w.now) }

// after keeps the order of actions that are due at the same time.
func (w *world) after(wait time.Duration, do func()) {
	at := w.now + wait
	w.agenda = slices.Insert(w.agenda, sort.Search(len(w.agenda), func(i int) bool { return w.agenda[i].at <= at }), action{at, do})
}

func (w *world) every(interval time.Duration, do func()) {
	var again func()
	again = func() {
		do()
		w.after(interval, again)
	}
	w.after(interval, again)
}

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

// mishap is true one time in n, until the storm is over.
func (w *world) mishap(n int) bool { return w.now < storm && w.oneIn(n) }

func (w *world) upTo(limit time.Duration) time.Duration { return time.Duration(w.Int64N(int64(limit))) }

// lag is usually a moment, and one time in n up to limit.
func (w *world) lag(n int, limit time.Duration) time.Duration {
	if w.mishap(n) {
		return w.upTo(limit)
	}
	return w.upTo(20 * ms)
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) count(event string) {
	if w.counts[event]++; *trace {
		fmt.Printf("%9.3f * %s\n", w.now.Seconds(), event)
	}
}

func (w *world) require(holds bool, promise, format string, args ...any) {
	if !holds {
		panic(violation(fmt.Sprintf("at %v, against %q: %s", w.now, promise, fmt.Sprintf(format, args...))))
	}
}
