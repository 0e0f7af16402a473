package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/protocol"
)

// unsaved holds, by key, the records that an event has changed. They are marshalled at its end.
type unsaved map[string]proto.Message

// put saves a record, or with nil deletes it.
func (u *unsaved) put(key string, record proto.Message) {
	if *u == nil {
		*u = unsaved{}
	}
	(*u)[key] = record
}

func (u *unsaved) take() (records []store.Record) {
	for _, key := range slices.Sorted(maps.Keys(*u)) {
		record := store.Record{Key: key}
		if message := (*u)[key]; message != nil {
			// Only text that is not UTF-8 can fail, and the front doors let none in.
			record.Value, _ = proto.MarshalOptions{}.MarshalAppend([]byte{}, message)
		}
		records = append(records, record)
	}
	*u = nil
	return records
}

func (c *Cluster) saveApp(a *app) {
	if c.appsByID[a.id] != nil {
		c.unsaved.put("application/"+a.id, a.kept)
		c.touch(&a.owner)
	}
	if s := c.submissionsByID[a.SubmissionId]; s != nil {
		c.touch(&s.owner)
	}
}

func (c *Cluster) saveSubmission(s *submission) {
	c.unsaved.put("submission/"+s.id, s.kept)
	c.touch(&s.owner)
}

func (c *Cluster) saveAttempt(e *attempt) {
	if c.findOwner(e.Owner) != nil && e.owner() != nil {
		c.unsaved.put("attempt/"+e.Key().String(), e.Attempt)
		c.touch(e.owner())
	}
}

func (c *Cluster) deleteAttempt(record *protocol.Attempt) {
	c.unsaved.put("attempt/"+record.Key().String(), nil)
}

// trimHistory applies Q1.
func (c *Cluster) trimHistory(apps, submissions int) {
	forget := func(kind string, o *owner) {
		c.unsaved.put(kind+o.id, nil)
		for _, record := range o.attempts() {
			c.deleteAttempt(record)
		}
		for _, peer := range o.watchers {
			c.finish(peer, unknown(o.id))
		}
		o.watchers = nil
	}
	c.history = keepLast(c.history, apps, func(a *app) {
		delete(c.appsByID, a.id)
		forget("application/", &a.owner)
	})
	c.endedSubmissions = keepLast(c.endedSubmissions, submissions, func(s *submission) {
		c.count(s, -1)
		delete(c.submissionsByID, s.id)
		delete(c.submissionsByKey, s.kept.Key)
		forget("submission/", &s.owner)
	})
}

// decode returns the records of one kind, by the rest of their keys.
func decode[T any, P interface {
	*T
	proto.Message
}](records []store.Record, prefix string, failure *error) map[string]P {
	decoded := map[string]P{}
	for _, record := range records {
		if id, ok := strings.CutPrefix(record.Key, prefix); ok {
			decoded[id] = new(T)
			if err := proto.Unmarshal(record.Value, decoded[id]); err != nil {
				*failure = fmt.Errorf("the record %q: %w", record.Key, err)
			}
		}
	}
	return decoded
}

// Restore returns the cluster that an earlier leader saved. Its workers are away, and its drivers are absent.
func Restore(config Config, records []store.Record, now time.Time) (*Cluster, error) {
	var err error
	c := New(config)
	c.now, c.counts = now, cmp.Or(decode[CountsRecord](records, "counts", &err)[""], c.counts)
	workers, attempts := decode[WorkerRecord](records, "worker/", &err), decode[protocol.Attempt](records, "attempt/", &err)
	apps, commands := decode[ApplicationRecord](records, "application/", &err), decode[protocol.Command](records, "command/", &err)
	submissions, jobs := decode[SubmissionRecord](records, "submission/", &err), decode[protocol.Job](records, "job/", &err)
	if err = cmp.Or(err, checkWhole(workers, apps, commands, submissions, jobs)); err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(workers)) {
		if w := c.addWorker(workers[id]); w.State == protocol.Worker_ALIVE {
			w.State, w.Reason = protocol.Worker_AWAY, "it has not reached this master yet"
		}
	}
	for _, kept := range slices.SortedFunc(maps.Values(submissions), func(x, y *SubmissionRecord) int {
		return cmp.Or(cmp.Compare(x.Submission.EndUnixMs, y.Submission.EndUnixMs), cmp.Compare(x.Order, y.Order))
	}) {
		c.addSubmission(jobs[kept.Submission.Id], kept)
	}
	for _, kept := range slices.SortedFunc(maps.Values(apps), func(x, y *ApplicationRecord) int {
		return cmp.Or(cmp.Compare(x.Application.EndUnixMs, y.Application.EndUnixMs), cmp.Compare(x.Order, y.Order))
	}) {
		a := c.addApp(kept)
		a.command, a.absentUntil, a.Cores = commands[a.id], now.Add(config.WorkerTimeout), 0
	}
	for _, record := range slices.SortedFunc(maps.Values(attempts), func(x, y *protocol.Attempt) int { return x.Key().Compare(y.Key()) }) {
		if err := c.restoreAttempt(record); err != nil {
			return nil, err
		}
	}
	c.relink()
	return c, nil
}

// checkWhole refuses records that lack a part, which no leader saves.
func checkWhole(workers map[string]*WorkerRecord, apps map[string]*ApplicationRecord, commands map[string]*protocol.Command,
	submissions map[string]*SubmissionRecord, jobs map[string]*protocol.Job) error {
	for id, w := range workers {
		if w.Worker.GetId() != id || id == "" {
			return fmt.Errorf("the worker %q is not whole", id)
		}
	}
	for id, a := range apps {
		if a.Application.GetId() != id || id == "" || len(a.Profiles) == 0 || a.Live && commands[id] == nil {
			return fmt.Errorf("the application %q is not whole", id)
		}
	}
	for id, s := range submissions {
		if s.Submission.GetId() != id || id == "" || s.Submission.State.Final() != (jobs[id].GetNeeds() == nil) {
			return fmt.Errorf("the submission %q is not whole", id)
		}
	}
	return nil
}

func (c *Cluster) restoreAttempt(record *protocol.Attempt) error {
	e := &attempt{record, c.appsByID[record.Owner], c.submissionsByID[record.Owner], c.workersByID[record.WorkerId]}
	switch o := e.owner(); {
	case o == nil || e.worker == nil && !e.State.Final():
		return fmt.Errorf("the attempt %q has no owner or no worker", e.Key())
	case e.State.Final():
		o.ended = append(o.ended, record)
	case e.app != nil:
		e.hold()
		e.app.Cores += e.Cores
	default:
		e.hold()
		c.addDriver(e)
		if partner := c.workersByID[e.submission.kept.ReservedOn]; partner != nil {
			e.submission.reserve(partner)
		}
	}
	if e.app != nil {
		e.app.failuresOn[e.WorkerId] = 0
	}
	return nil
}

// relink makes again what follows from the records: the queue, the pauses, the launches and the list of lost workers.
func (c *Cluster) relink() {
	for s := range c.liveSubmissions {
		if len(s.live) > 0 {
			continue
		} else if last := len(s.ended) - 1; s.kept.Failures > 0 && last >= 0 && s.ended[last].State != protocol.Attempt_RETURNED {
			c.pauseDriver(s, time.UnixMilli(s.ended[last].EndUnixMs))
		} else {
			c.enqueue(s)
		}
	}
	for _, a := range slices.Concat(c.history, c.apps) {
		if a.kept.Watched && a.State != protocol.Application_ENDED && c.launchOf(a) == nil {
			c.launches[a.kept.LaunchId] = &launch{WatchLaunch: &protocol.WatchLaunch{Id: a.kept.LaunchId}, absentUntil: a.absentUntil}
		}
		if l := c.launchOf(a); l != nil {
			l.adopt(a)
		} else if s := c.submissionsByID[a.SubmissionId]; s != nil {
			s.apps = append(s.apps, a.id)
		}
	}
	c.workers = slices.DeleteFunc(c.workers, func(w *worker) bool {
		gone := w.State == protocol.Worker_LOST && len(w.attempts) == 0
		if gone {
			c.lostWorkers = append(c.lostWorkers, w)
		}
		return gone
	})
}

// Absent returns, by id, the callback of each live application whose driver has not come back to this leader.
func (c *Cluster) Absent() map[string][]byte {
	callbacks := map[string][]byte{}
	for _, a := range c.apps {
		if a.peer == 0 && a.kept.Callback != nil {
			callbacks[a.id] = a.kept.Callback
		}
	}
	return callbacks
}

// Artifacts returns the digests of all that live work needs.
func (c *Cluster) Artifacts() map[string]bool {
	needed := map[string]bool{}
	add := func(files ...*protocol.Artifact) {
		for _, file := range files {
			needed[file.GetDigest()] = true
		}
	}
	for s := range c.liveSubmissions {
		add(s.job.Files...)
	}
	for _, a := range c.apps {
		add(a.command.Program)
		add(a.command.Files...)
	}
	return needed
}
