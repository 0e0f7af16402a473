package simulation

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/master/core"
	"github.com/ferro-launch/ferro/protocol"
	workercore "github.com/ferro-launch/ferro/worker/core"
)

// The promises.
const (
	noJobIsLost  = "no acknowledged job is lost"
	startsOnce   = "no attempt starts twice"
	runsOnce     = "an unsupervised job runs at most once"
	oneCopy      = "a supervised driver never has two live copies"
	fits         = "no worker is over-committed"
	finalIsTrue  = "final states are true"
	finalIsFinal = "final states are final"
	killHolds    = "an acknowledged kill holds"
	latestLeader = "a worker follows the latest leader"
	restoreEqual = "a restored cluster equals the one that saved it"
)

// A ledger is what really happened, to hold against what the master says.
type ledger struct {
	jobsByID    map[string]*job
	drivers     map[string]*process // by application
	ran         map[protocol.Key]*process
	sent        map[protocol.Key]bool // whether a master has sent its start
	unstartable map[protocol.Key]bool
	givenUp     map[protocol.Key]bool // by a master, with cause
	outcomes    map[string]protocol.Application_State
}

func newLedger() ledger {
	return ledger{
		map[string]*job{}, map[string]*process{}, map[protocol.Key]*process{}, map[protocol.Key]bool{}, map[protocol.Key]bool{},
		map[protocol.Key]bool{}, map[string]protocol.Application_State{},
	}
}

func (p *process) live() bool { return p != nil && !p.state.Final() }

// checkStart is given each process that starts.
func (m *machine) checkStart(p *process) {
	key := p.attempt.Key()
	m.require(m.ran[key] == nil, startsOnce, "%v", key)
	m.ran[key] = p
	if j := m.jobsByID[key.Owner]; j != nil {
		m.require(j.Supervise || len(j.runs) == 0, runsOnce, "%v", key)
		m.require(!slices.ContainsFunc(j.runs, (*process).live), oneCopy, "%v", key)
		m.require(j.final == nil || m.givenUp[key], finalIsTrue, "%v starts after %v", key, j.final)
		if j.runs = append(j.runs, p); len(j.runs) > 1 {
			m.count("driver relaunched")
		}
	}
	cores, memory, devices := m.offer.Cores, m.offer.MemoryMib, []string{}
	for _, other := range m.processes {
		cores, memory = cores-other.attempt.Cores, memory-other.attempt.MemoryMib
		for _, r := range other.attempt.Resources {
			m.require(len(r.Addresses) == 1 && !slices.Contains(devices, r.Addresses[0]), fits, "%v has %v", other.attempt.Key(), r)
			devices = append(devices, r.Addresses...)
		}
	}
	m.require(cores >= 0 && memory >= 0, fits, "%v leaves %d cores and %d MiB", key, cores, memory)
}

// checkWorker is given each step of a worker's core, before its effects.
func (d *daemon) checkWorker(event workercore.Event, effects workercore.Effects) {
	received, _ := event.(workercore.Received)
	switch m := received.Message.(type) {
	case *protocol.WorkerRegistered:
		if m.Epoch < d.follows.Epoch {
			d.count("old epoch ignored")
			d.require(!d.core.Registered(), latestLeader, "%d after %d", m.Epoch, d.follows.Epoch)
		}
	case *protocol.StartAttempt: // The worker's own guard must not hide a master that asks too much.
		excused := d.leaving || d.overtaken || d.now-d.began < 2*reattachTime
		d.require(len(effects.Send) == 0 || excused, fits, "it had to return %v", m.Attempt.Key())
	}
}

// checkSent is given each message that a leader sends.
func (w *world) checkSent(message proto.Message) {
	if start, ok := message.(*protocol.StartAttempt); ok {
		key := start.Attempt.Key()
		if j := w.jobsByID[key.Owner]; j != nil {
			w.require(!j.killAgreed, killHolds, "%v is started", key)
		}
		if w.sent[key] {
			w.count("start sent again")
		}
		w.sent[key] = true
	}
}

// checkGivenUp requires a cause for each attempt that a step has made LOST.
func (m *master) checkGivenUp(changed []proto.Message, event core.Event) {
	for _, record := range changed {
		a, _ := record.(*protocol.Attempt)
		if a.GetState() != protocol.Attempt_LOST {
			continue
		}
		on := m.machines[slices.IndexFunc(m.machines, func(on *machine) bool { return on.offer.Id == a.WorkerId })]
		_, byDriver := event.Message.(*protocol.KillExecutors)
		if p := m.ran[a.Key()]; byDriver || m.now-max(m.heard[on].at, m.began) > time.Duration(a.LeaseMs)*ms {
			m.count("attempt given up")
			m.givenUp[a.Key()] = true
		} else {
			m.require(!p.live(), finalIsTrue, "%v is LOST, and runs", a.Key())
			m.require(on.bootedAt > 0 || m.givenUp[a.Key()] || on.overtaken || p != nil && p.state == a.State, finalIsTrue, "%v is LOST for no cause", a.Key())
		}
	}
}

// checkDurable is given each change once the store has it.
func (w *world) checkDurable(record proto.Message) {
	switch r := record.(type) {
	case *protocol.Attempt:
		if !r.State.Final() || r.State == protocol.Attempt_LOST {
			return
		}
		w.count("attempt " + r.State.String())
		if p := w.ran[r.Key()]; p != nil {
			w.require(p.state == r.State && *p.code == r.GetExitCode(), finalIsTrue, "%v, but its process is %v", r, p.state)
		} else {
			w.require(r.ExitCode == nil && (r.State != protocol.Attempt_FAILED || w.unstartable[r.Key()]), finalIsTrue, "%v, but it never ran", r)
		}
	case *protocol.Application:
		before, ended := w.outcomes[r.Id]
		w.require(!ended || before == r.State, finalIsFinal, "%v was %v", r, before)
		if r.State.Final() {
			w.outcomes[r.Id] = r.State
		}
		if p := w.drivers[r.Id]; p != nil && r.State == protocol.Application_FINISHED {
			w.require(p.state == protocol.Attempt_EXITED, finalIsTrue, "%v, but its driver is %v", r, p.state)
		}
	case *protocol.Submission:
		index, _ := strconv.Atoi(r.Name)
		j := w.jobs[index]
		j.id, w.jobsByID[r.Id] = cmp.Or(j.id, r.Id), j
		w.require(j.id == r.Id, runsOnce, "one key is both %s and %s", j.id, r.Id)
		w.require(j.final == nil, finalIsFinal, "%v was %v", r, j.final)
		if r.State.Final() {
			w.count("submission " + r.State.String())
			w.checkOutcome(j, r)
			j.final = r
		}
	}
}

func (w *world) checkOutcome(j *job, s *protocol.Submission) {
	last := &process{}
	for _, last = range j.runs {
		w.require(!last.live() || !j.Supervise && w.givenUp[last.attempt.Key()], finalIsTrue, "%v, but it runs", s)
	}
	known := len(j.runs) > 0 && !w.givenUp[last.attempt.Key()] && last.bootedAt < last.started
	holds := false
	switch code := s.GetExitCode(); s.State {
	case protocol.Submission_FINISHED:
		holds = code == 0 && last.state == protocol.Attempt_EXITED
	case protocol.Submission_FAILED:
		holds = last.state == protocol.Attempt_FAILED && code == *last.code && (!j.Supervise || j.killAsked || j.TimeoutMs > 0)
	case protocol.Submission_KILLED:
		holds = code != 0 && j.killAsked && (!known || last.state != protocol.Attempt_EXITED)
		if code == protocol.TimedOut {
			w.count("timeout")
			holds = j.TimeoutMs > 0 && s.EndUnixMs-s.SubmitUnixMs >= j.TimeoutMs
		}
	case protocol.Submission_ERROR:
		holds = code != 0 && !j.Supervise && (!known || last.state >= protocol.Attempt_KILLED)
	}
	w.require(holds, finalIsTrue, "%v, but its process is %v", s, last.state)
}

// checkAnswer is given what a client is told of its job.
func (w *world) checkAnswer(j *job, answer proto.Message) {
	status, _ := answer.(*protocol.Status)
	w.require(status != nil && status.Submissions[0].Id == j.id, noJobIsLost, "the store has %q, and the client gets %v", j.id, answer)
	if s := status.Submissions[0]; s.State.Final() {
		w.require(s.State == j.final.GetState() && s.GetExitCode() == j.final.GetExitCode(), finalIsFinal, "%v was %v", s, j.final)
	}
}

// checkKept is given each cluster that a new leader restores.
func (w *world) checkKept(cluster *core.Cluster) {
	all := w.status(cluster, "").Submissions
	for _, j := range w.jobs {
		at := slices.IndexFunc(all, func(s *protocol.Submission) bool { return s.Id == j.id })
		w.require(at >= 0 || !j.acknowledged, noJobIsLost, "%s", j.id)
		w.require(j.final == nil || at >= 0 && all[at].State == j.final.State, finalIsFinal, "%v", j.final)
	}
}

// checkRestore compares the leader, all of whose changes are saved, with what the store restores.
func (w *world) checkRestore() {
	w.count("restore compared")
	for saved, restored := w.describe(w.leader.cluster), w.describe(w.restore()); len(saved)+len(restored) > 0; saved, restored = saved[1:], restored[1:] {
		w.require(min(len(saved), len(restored)) > 0 && proto.Equal(saved[0], restored[0]), restoreEqual, "saved\n%v\nrestored\n%v", saved, restored)
	}
}

// describe returns each submission and application with its attempts, less what follows from who is connected.
func (w *world) describe(cluster *core.Cluster) (described []proto.Message) {
	all := w.status(cluster, "")
	slices.SortFunc(all.Submissions, func(x, y *protocol.Submission) int { return strings.Compare(x.Id, y.Id) })
	slices.SortFunc(all.Applications, func(x, y *protocol.Application) int { return strings.Compare(x.Id, y.Id) })
	for _, s := range all.Submissions {
		if s = w.status(cluster, s.Id).Submissions[0]; !s.State.Final() {
			s.Reason = ""
		}
		runs := slices.ContainsFunc(s.Attempts, func(a *protocol.Attempt) bool { return a.State == protocol.Attempt_RUNNING })
		w.require(runs == (s.State == protocol.Submission_RUNNING), "RUNNING is true", "%v", s)
		described = append(described, s)
	}
	for _, a := range all.Applications {
		if a = w.status(cluster, a.Id).Applications[0]; !a.State.Final() {
			a.Reason = ""
		}
		described = append(described, a)
	}
	return described
}
