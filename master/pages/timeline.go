package pages

import (
	"cmp"
	"fmt"
	"html/template"
	"time"

	"github.com/ferro-launch/ferro/protocol"
)

// A timeline is the parts of a job, on one axis of Unix milliseconds.
type timeline struct {
	Start, End int64
	Spans      []span
}

// A span is one part. It waits from Placed to Start, and runs from then to End. Those that have not come are 0.
type span struct {
	Name, Path, State, Reason string
	Placed, Start, End        int64
	Attempt                   *protocol.Attempt // if it is one
}

// submissionTimeline has the wait in the queue, the driver's attempts, its applications, and the last one's executors.
func submissionTimeline(status *protocol.Status) *timeline {
	s := status.Submissions[0]
	queue := span{Name: "Queue", Placed: s.SubmitUnixMs, End: cmp.Or(s.StartUnixMs, s.EndUnixMs)}
	if len(s.Attempts) > 0 && s.Attempts[0].Id == 0 { // The first attempt may have been forgotten.
		queue.End = s.Attempts[0].PlacedUnixMs
	}
	t := &timeline{Start: s.SubmitUnixMs}
	t.add(queue)
	t.addAttempts("Driver", s.Attempts)
	for i, a := range status.Applications {
		part := applicationSpan(a)
		part.Path, part.Reason = jobPath(a.Id), a.Reason
		if t.add(part); i == len(status.Applications)-1 {
			t.addAttempts("Executor", a.Executors)
		}
	}
	return t
}

func applicationTimeline(a *protocol.Application) *timeline {
	t := &timeline{Start: a.StartUnixMs}
	t.add(applicationSpan(a))
	t.addAttempts("Executor", a.Executors)
	return t
}

func (t *timeline) add(s span) {
	t.Spans, t.End = append(t.Spans, s), max(t.End, cmp.Or(s.End, time.Now().UnixMilli()))
}

func applicationSpan(a *protocol.Application) span {
	return span{Name: "Application", State: a.State.String(), Placed: a.StartUnixMs, Start: a.StartUnixMs, End: a.EndUnixMs}
}

func (t *timeline) addAttempts(kind string, attempts []*protocol.Attempt) {
	for _, a := range attempts {
		t.add(span{
			Name: fmt.Sprint(kind, " ", a.Id), State: a.State.String(), Reason: a.Reason,
			Placed: a.PlacedUnixMs, Start: a.StartUnixMs, End: a.EndUnixMs, Attempt: a,
		})
	}
}

// Bar returns the style that places a bar on the axis. With no end, it reaches the axis's.
func (t *timeline) Bar(start, end int64) template.CSS {
	percent := func(at int64) float64 {
		return 100 * float64(min(max(at, t.Start), t.End)-t.Start) / float64(max(t.End-t.Start, 1))
	}
	return template.CSS(fmt.Sprintf("left: %.2f%%; right: %.2f%%", percent(start), 100-percent(cmp.Or(end, t.End))))
}
