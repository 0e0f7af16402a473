package core

import (
	"cmp"
	"container/heap"
	"container/list"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

const (
	// The pauses of C6.
	firstRelaunch = time.Second
	lastRelaunch  = time.Minute

	maxJobBytes = 1 << 30 // of all live submissions
)

// A submission is live until a final state. While it is, it is in a line, or has an attempt, or is paused.
type submission struct {
	*protocol.Submission
	owner
	kept *SubmissionRecord
	job  *protocol.Job // nil unless it is live
	apps []string      // the ids of its applications

	listed      *list.Element // among the live
	line        *line
	queued      *list.Element // in that line
	timeout     int           // its place among the timeouts, if it is there
	pausedUntil time.Time     // zero unless it is paused
	partner     *worker       // the one that keeps room for its first executor, or nil
}

func (c *Cluster) submit(m *protocol.Submit) proto.Message {
	if s := c.submissionsByKey[m.Key]; s != nil { // C2
		return c.statusOf(s.id)
	}
	job, needs := m.Job, m.Job.GetNeeds()
	switch size := proto.Size(job); {
	case size > maxDescription || len(m.Key) > maxLabel:
		return protocol.Refuse("the job has %d bytes and its key %d, and the limits are %d and %d: move long arguments or settings to a file", size, len(m.Key), maxDescription, maxLabel)
	case len(job.GetArguments()) == 0 || !roomOf(needs.GetDriver()).valid() || needs.Executor != nil && !roomOf(needs.Executor).valid() || job.TimeoutMs < 0:
		return protocol.Refuse("a job needs an application, and at least 1 core and 1 MiB for each process: check --driver-cores and --driver-memory")
	case c.Full != nil:
		return protocol.Refuse("%v", c.Full)
	case c.submissions.Len() >= c.config.MaxQueue || c.jobBytes+size > maxJobBytes:
		return protocol.Refuse("the queue is full, with %d submissions and %d MiB: wait for some to end, or raise spark.ferro.master.maxQueue", c.submissions.Len(), c.jobBytes>>20)
	}
	order := c.take(&c.counts.Submissions)
	id := c.newID("driver", order)
	s := c.addSubmission(job, &SubmissionRecord{Order: order, Key: m.Key, Submission: &protocol.Submission{
		Id: id, Name: label(job.Name), User: label(job.User), MainClass: label(job.MainClass),
		Cores: needs.Driver.Cores, MemoryMib: needs.Driver.MemoryMib, SubmitUnixMs: c.now.UnixMilli(),
	}})
	c.unsaved.put("job/"+id, job)
	c.moveTo(s, protocol.Submission_SUBMITTED, "")
	c.enqueue(s)
	return &protocol.Status{Submissions: []*protocol.Submission{s.Submission}}
}

// addSubmission enters a submission, which is live if it has a job.
func (c *Cluster) addSubmission(job *protocol.Job, kept *SubmissionRecord) *submission {
	s := &submission{Submission: kept.Submission, owner: owner{id: kept.Submission.Id}, kept: kept, job: job}
	c.count(s, 1)
	if c.submissionsByID[s.id] = s; kept.Key != "" {
		c.submissionsByKey[kept.Key] = s
	}
	if job == nil {
		c.endedSubmissions = append(c.endedSubmissions, s)
		return s
	}
	s.listed = c.submissions.PushBack(s)
	if c.jobBytes += proto.Size(job); job.TimeoutMs > 0 {
		heap.Push(&c.timeouts, s)
	}
	return s
}

func (c *Cluster) count(s *submission, change int32) {
	state := protocol.Submission_State_name[int32(s.State)]
	if c.tally[state] += change; c.tally[state] == 0 {
		delete(c.tally, state)
	}
}

func (c *Cluster) moveTo(s *submission, state protocol.Submission_State, reason string) {
	c.count(s, -1)
	s.State, s.Reason = state, reason
	c.count(s, 1)
	c.changed(s.Submission)
	c.saveSubmission(s)
}

// conclude gives a submission that has no live attempt its final state.
func (c *Cluster) conclude(s *submission, state protocol.Submission_State, code int32, reason string) {
	c.dequeue(s)
	c.submissions.Remove(s.listed)
	delete(c.alarms, s)
	c.timeouts.cancel(s)
	c.jobBytes -= proto.Size(s.job)
	c.unsaved.put("job/"+s.id, nil) // It can be large, and can hold secrets.
	s.job, s.ExitCode, s.EndUnixMs = nil, &code, c.now.UnixMilli()
	c.endedSubmissions = append(c.endedSubmissions, s)
	c.moveTo(s, state, reason)
}

// driverAdvanced is called when the state of a submission's attempt has changed. It applies C5 and C6.
func (c *Cluster) driverAdvanced(e *attempt) {
	s := e.submission
	if s.StartUnixMs = cmp.Or(s.StartUnixMs, e.StartUnixMs); !e.State.Final() {
		c.moveTo(s, protocol.Submission_RUNNING, "")
		return
	}
	c.drivers--
	c.unreserve(s)
	killed := e.State == protocol.Attempt_KILLED
	c.launches[e.Key().String()].end(c, &protocol.LaunchEnded{ExitCode: e.GetExitCode(), Killed: killed, Lost: e.ExitCode == nil})
	failure := fmt.Sprintf("the driver on %s: %s", e.WorkerId, e.Reason)
	switch {
	case e.State == protocol.Attempt_EXITED:
		c.conclude(s, protocol.Submission_FINISHED, 0, "")
	case e.State == protocol.Attempt_FAILED && e.ExitCode != nil && (!s.job.Supervise || s.kept.KilledFor != ""):
		c.conclude(s, protocol.Submission_FAILED, *e.ExitCode, failure)
	case s.kept.KilledFor != "":
		c.concludeKilled(s, e.GetExitCode())
	case e.State == protocol.Attempt_RETURNED:
		if c.enqueue(s); s.State == protocol.Submission_RUNNING { // Its shim had started, but not its process.
			c.moveTo(s, protocol.Submission_RELAUNCHING, "")
		}
	case s.job.Supervise:
		if e.ranFor() >= lastRelaunch {
			s.kept.Failures = 0
		}
		s.kept.Failures++
		pause := c.pauseDriver(s, c.now)
		c.moveTo(s, protocol.Submission_RELAUNCHING, fmt.Sprintf("it starts again after %v, for %s", pause, failure))
		c.noticeWatchers(s, protocol.Brief(s.Reason))
	default:
		c.conclude(s, protocol.Submission_ERROR, 1, failure)
	}
}

func (c *Cluster) noticeWatchers(s *submission, text string) {
	for _, peer := range s.watchers {
		c.send(peer, &protocol.Notice{Id: s.id, Text: text})
	}
}

// pauseDriver keeps a supervised submission out of the queue after a failure, and returns for how long (C6).
func (c *Cluster) pauseDriver(s *submission, failed time.Time) time.Duration {
	pause := min(firstRelaunch<<min(s.kept.Failures-1, 8), lastRelaunch)
	s.pausedUntil, c.alarms[s] = failed.Add(pause), true
	return pause
}

// concludeKilled takes the driver's exit code, or 0 if it had none. Work that was cut short never reports 0.
func (c *Cluster) concludeKilled(s *submission, code int32) {
	if s.kept.TimedOut {
		code = protocol.TimedOut
	}
	c.conclude(s, protocol.Submission_KILLED, cmp.Or(code, 128+int32(syscall.SIGTERM)), s.kept.KilledFor)
}

// killSubmission applies C7 to a live submission.
func (c *Cluster) killSubmission(s *submission, reason string) {
	s.kept.KilledFor = cmp.Or(s.kept.KilledFor, reason)
	if c.saveSubmission(s); len(s.live) == 0 {
		c.concludeKilled(s, 0)
	}
	for _, e := range s.live {
		c.stop(e)
	}
}

func (c *Cluster) kill(m *protocol.Kill) proto.Message {
	const reason = "it was killed on request"
	accepted := &protocol.KillAccepted{}
	s, a := c.submissionsByID[m.Id], c.appsByID[m.Id]
	if a != nil && c.launchOf(a).attempt() != nil {
		s = c.submissionsByID[a.SubmissionId]
	}
	switch {
	case m.All:
		for _, s := range slices.Collect(c.liveSubmissions) {
			c.killSubmission(s, reason)
			accepted.Count++
		}
	case s == nil && a == nil: // Workers may still run it, if the store that knew it has gone.
		for _, w := range c.workers {
			for _, e := range sorted(w.attempts) {
				if e.Owner == m.Id {
					c.stop(e)
					accepted.Count = 1
				}
			}
		}
		if accepted.Count == 0 {
			return unknown(m.Id)
		}
	case s != nil && s.job != nil:
		c.killSubmission(s, reason)
		accepted.Count++
	case a != nil && !a.State.Final():
		if l := c.launchOf(a); l != nil {
			c.send(l.peer, &protocol.StopLaunch{})
		}
		if accepted.Count++; a.kept.Live {
			c.dismiss(a, protocol.Application_KILLED, reason)
		}
	}
	return accepted
}

func (c *Cluster) liveSubmissions(yield func(*submission) bool) {
	for at := c.submissions.Front(); at != nil && yield(at.Value.(*submission)); {
		at = at.Next()
	}
}

// ringAlarms ends the pauses, and sends the notices, that have come due for submissions.
func (c *Cluster) ringAlarms() {
	maps.DeleteFunc(c.alarms, func(s *submission, _ bool) bool { return s.pausedUntil.IsZero() && len(s.watchers) == 0 })
	why := c.explainer()
	for _, s := range slices.SortedFunc(maps.Keys(c.alarms), func(x, y *submission) int { return cmp.Compare(x.kept.Order, y.kept.Order) }) {
		switch {
		case !s.pausedUntil.IsZero() && !c.now.Before(s.pausedUntil):
			s.pausedUntil = time.Time{}
			c.enqueue(s)
		case s.line != nil && c.now.UnixMilli()-s.SubmitUnixMs >= noticeAfter.Milliseconds(): // C8
			if text := "waiting: " + why(s); text != s.told {
				s.told = text
				c.noticeWatchers(s, text)
			}
		}
	}
}
