package core

import (
	"cmp"
	"slices"
	"time"
)

// noticeAfter keeps the short waits of a healthy cluster quiet (D5).
const noticeAfter = time.Second

// Placement looks at every worker and application. A tick pays for a few such passes, so a quiet cluster never waits,
// and each event for a fixed part of one, so a large and busy cluster places in batches, a tick apart at most.
const (
	passesPerTick = 16
	looksPerEvent = 32
)

func (c *Cluster) affordsSchedule(tick bool) bool {
	cost := len(c.workers) + len(c.apps)
	if c.credit += looksPerEvent; tick {
		c.credit = passesPerTick * cost
	}
	if c.credit < cost {
		return false
	}
	c.credit -= cost
	return true
}

// schedule applies D1 and C4. A driver that the cluster has started gets an executor before another driver
// starts, and drivers start before applications grow.
func (c *Cluster) schedule() {
	starving := false
	for _, a := range slices.Clone(c.apps) {
		if a.SubmissionId != "" && len(a.live) == 0 {
			starving = c.serve(a) || starving
		}
	}
	c.startDrivers(starving)
	for _, a := range slices.Clone(c.apps) {
		c.serve(a)
	}
}

// serve gives an application what it can have. It reports whether that is nothing, because of others.
func (c *Cluster) serve(a *app) (starving bool) {
	if a.peer == 0 {
		return false
	}
	reason := c.settleRelease(a)
	if !a.kept.Live {
		return false // It was refused.
	}
	if reason == "" {
		for _, p := range a.kept.Profiles {
			why, crowded := c.placeExecutors(a, p)
			reason, starving = cmp.Or(reason, why), starving || crowded
		}
	}
	if reason != a.Reason {
		a.Reason, a.reasonSince = reason, c.now
	} else if reason != "" && c.now.Sub(a.reasonSince) >= noticeAfter { // D5
		c.notify(a, "waiting: "+reason)
	}
	return starving
}

// noWorker says why no worker is open, or returns "" if one is.
func (c *Cluster) noWorker() string {
	if slices.ContainsFunc(c.workers, (*worker).open) {
		return ""
	} else if slices.ContainsFunc(c.workers, func(w *worker) bool { return w.peer != 0 }) {
		return "every worker is draining: start another, or use `ferro drain --undo`"
	}
	return "no worker is alive: start one with `ferro worker`"
}
