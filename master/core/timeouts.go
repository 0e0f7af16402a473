package core

import (
	"cmp"
	"container/heap"
	"fmt"
	"time"
)

// timeouts is a heap of the live submissions whose timeout has yet to come, the soonest first.
type timeouts []*submission

func (t timeouts) Len() int { return len(t) }

func (t timeouts) Less(i, j int) bool {
	x, y := t[i], t[j] // The sum of a time and a timeout could overflow.
	return cmp.Or(cmp.Compare(x.job.TimeoutMs-y.job.TimeoutMs, y.SubmitUnixMs-x.SubmitUnixMs), cmp.Compare(x.kept.Order, y.kept.Order)) < 0
}

func (t timeouts) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].timeout, t[j].timeout = i, j
}

func (t *timeouts) Push(item any) {
	s := item.(*submission)
	s.timeout, *t = len(*t), append(*t, s)
}

func (t *timeouts) Pop() any {
	last := len(*t) - 1
	(*t)[last], *t = nil, (*t)[:last]
	return nil
}

// cancel removes a submission, if it is there.
func (t *timeouts) cancel(s *submission) {
	if s.timeout < len(*t) && (*t)[s.timeout] == s {
		heap.Remove(t, s.timeout)
	}
}

// expireSubmissions applies C7 to those whose timeout has come.
func (c *Cluster) expireSubmissions() {
	for len(c.timeouts) > 0 {
		s := c.timeouts[0]
		if c.now.UnixMilli()-s.SubmitUnixMs < s.job.TimeoutMs {
			return
		}
		if c.timeouts.cancel(s); s.kept.KilledFor == "" {
			s.kept.TimedOut = true
			c.killSubmission(s, fmt.Sprintf("it did not end within its timeout of %v", time.Duration(s.job.TimeoutMs)*time.Millisecond))
		}
	}
}
