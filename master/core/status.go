package core

import (
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// maxListedReason keeps a list of 10,000 within one message.
const maxListedReason = 400

func unknown(id string) *protocol.Refusal {
	return protocol.Refuse("the master knows no submission or application %.100q: `ferro status` lists those that it does", id)
}

// status answers GetStatus.
func (c *Cluster) status(m *protocol.GetStatus) proto.Message {
	if m.Id != "" {
		return c.statusOf(m.Id)
	}
	status := &protocol.Status{}
	for w := range liveThenEnded(slices.Values(c.workers), c.lostWorkers) {
		status.Workers = append(status.Workers, w.describe())
	}
	var apps []*app
	apps, status.ApplicationCounts = page(m, liveThenEnded(slices.Values(c.apps), c.history), nil, func(a *app) [4]string {
		return [4]string{protocol.Application_State_name[int32(a.State)], a.id, a.Name, a.User}
	})
	for _, a := range apps {
		record := proto.CloneOf(a.Application)
		record.Reason = shorten(protocol.Brief(a.Reason), maxListedReason)
		status.Applications = append(status.Applications, record)
	}
	var submissions []*submission
	submissions, status.SubmissionCounts = page(m, liveThenEnded(c.liveSubmissions, c.endedSubmissions), c.tally, func(s *submission) [4]string {
		return [4]string{protocol.Submission_State_name[int32(s.State)], s.id, s.Name, s.User}
	})
	why := c.explainer()
	for _, s := range submissions {
		record := proto.CloneOf(s.Submission)
		record.Reason = shorten(protocol.Brief(why(s)), maxListedReason)
		status.Submissions = append(status.Submissions, record)
	}
	return status
}

func liveThenEnded[T any](live iter.Seq[T], ended []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range live {
			if !yield(item) {
				return
			}
		}
		for _, item := range slices.Backward(ended) {
			if !yield(item) {
				return
			}
		}
	}
}

// page returns the items that a request selects, and how many in each state match its search. A tally of
// them all, if there is one, saves counting. words gives an item's state, and then what else may be searched.
func page[T any](m *protocol.GetStatus, items iter.Seq[T], tally map[string]int32, words func(T) [4]string) (selected []T, counts map[string]int32) {
	counts, skip, search := map[string]int32{}, m.Skip, strings.ToLower(m.Search)
	for item := range items {
		all := words(item)
		if search != "" && !slices.ContainsFunc(all[:], func(word string) bool { return strings.Contains(strings.ToLower(word), search) }) {
			continue
		}
		if counts[all[0]]++; m.State != "" && all[0] != m.State {
			continue
		}
		if skip--; skip < 0 && (m.Limit == 0 || len(selected) < int(m.Limit)) {
			selected = append(selected, item)
		} else if skip < 0 && search == "" && tally != nil {
			return selected, tally
		}
	}
	return selected, counts
}

func (w *worker) describe() *protocol.Worker {
	record := proto.CloneOf(w.Worker)
	record.HeardUnixMs = w.heard.UnixMilli()
	for _, e := range w.attempts {
		record.CoresUsed, record.MemoryUsedMib = record.CoresUsed+e.Cores, record.MemoryUsedMib+e.MemoryMib
	}
	for _, r := range w.Resources {
		record.ResourcesUsed = append(record.ResourcesUsed, &protocol.Resource{Name: r.Name, Addresses: slices.Sorted(slices.Values(w.usedResources()[r.Name]))})
	}
	return record
}

// statusOf describes an application, or a submission with its applications and its worker.
func (c *Cluster) statusOf(id string) proto.Message {
	status, apps := &protocol.Status{}, []string{id}
	if s := c.submissionsByID[id]; s != nil {
		record := proto.CloneOf(s.Submission)
		record.Reason, record.Attempts = c.explainer()(s), s.attempts()
		status.Submissions, apps = append(status.Submissions, record), s.apps
		if w := c.workersByID[s.WorkerId]; w != nil {
			status.Workers = append(status.Workers, w.describe())
		}
	} else if c.appsByID[id] == nil {
		return unknown(id)
	}
	for _, id := range apps {
		if a := c.appsByID[id]; a != nil {
			record := proto.CloneOf(a.Application)
			record.Executors = a.attempts()
			status.Applications = append(status.Applications, record)
		}
	}
	return status
}
