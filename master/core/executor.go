package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/protocol"
)

// The pauses of D6.
const (
	firstPause = 250 * time.Millisecond
	lastPause  = 2 * time.Second
	// An executor that exits cleanly was usually told to by a driver that is about to leave.
	pauseAfterExit = time.Second
	// A Spark executor that cannot reach its driver takes six minutes to fail.
	provenAfter  = 15 * time.Minute
	pauseAtLimit = time.Minute
)

// workerPolicies order the workers for an application's executors.
var workerPolicies = map[string]func(x, y *worker) int{
	"CORES_FREE_ASC":   func(x, y *worker) int { return cmp.Compare(x.free.cores, y.free.cores) },
	"CORES_FREE_DESC":  func(x, y *worker) int { return cmp.Compare(y.free.cores, x.free.cores) },
	"MEMORY_FREE_ASC":  func(x, y *worker) int { return cmp.Compare(x.free.memoryMiB, y.free.memoryMiB) },
	"MEMORY_FREE_DESC": func(x, y *worker) int { return cmp.Compare(y.free.memoryMiB, x.free.memoryMiB) },
	"WORKER_ID":        func(x, y *worker) int { return strings.Compare(x.Id, y.Id) },
}

// least returns the smallest executor of a profile.
func least(p *protocol.Profile) room {
	return room{max(p.Cores, p.TaskCores, 1), p.MemoryMib, p.Resources}
}

// counts reports whether an executor is among what its application has (W2).
func (e *attempt) counts() bool { return e.worker.State != protocol.Worker_LOST }

// demand returns what the application wants of a profile beyond the executors that count, and how many of those it has.
func (a *app) demand(p *protocol.Profile, counts func(*attempt) bool) (d demand, has int) {
	d = demand{cores: cmp.Or(a.kept.MaxCores, math.MaxInt32), executors: math.MaxInt32, grows: p.Cores == 0, least: least(p)}
	if p.Executors != nil {
		d.executors = *p.Executors
	}
	for _, e := range a.live {
		if !counts(e) {
			continue
		}
		if d.cores -= e.Cores; e.Profile == p.Id {
			d.executors--
			has++
		}
	}
	return d, has
}

// placeExecutors starts what fits of a profile. If the application wants an executor and has none, it returns why,
// and whether one would fit were the cluster idle.
func (c *Cluster) placeExecutors(a *app, p *protocol.Profile) (reason string, crowded bool) {
	d, has := a.demand(p, (*attempt).counts)
	if d.executors <= 0 || d.cores < d.least.cores {
		return "", false
	}
	if c.now.Before(a.pausedUntil) {
		if has == 0 && a.failures > 0 {
			return "its executors keep failing, and will be tried again", false
		}
		return "", false
	}
	driver := c.launchOf(a).attempt()
	if driver != nil {
		c.unreserve(driver.submission)
	}
	var usable []*worker
	for _, w := range c.workers {
		if w.free.holds(d.least) && w.open() && a.runsOn(w) {
			usable = append(usable, w)
		}
	}
	// A worker on which the application has failed comes last, so that one bad worker cannot end it.
	slices.SortStableFunc(usable, func(x, y *worker) int {
		return cmp.Or(cmp.Compare(a.failuresOn[x.Id], a.failuresOn[y.Id]), workerPolicies[c.config.WorkerPolicy](x, y))
	})
	rooms := make([]room, len(usable))
	for i, w := range usable {
		rooms[i] = w.free
	}
	for i, executors := range place(d, rooms, c.config.SpreadOut) {
		for _, cores := range executors {
			c.startExecutor(a, p, usable[i], cores)
			has++
		}
	}
	if has > 0 {
		return "", false
	}
	return c.shortage(a, d.least, driver)
}

func (c *Cluster) startExecutor(a *app, p *protocol.Profile, w *worker, cores int32) {
	e := &attempt{app: a, worker: w, Attempt: &protocol.Attempt{Id: a.kept.Attempts, Profile: p.Id}}
	a.kept.Attempts++
	a.Cores += cores
	a.failuresOn[w.Id] += 0 // The key alone records that the application has been there.
	c.launch(e, room{cores, p.MemoryMib, p.Resources})
	c.send(a.peer, e.Attempt)
	if c.saveApp(a); a.State == protocol.Application_WAITING {
		c.setState(a, protocol.Application_RUNNING, "")
	}
}

// shortage says why no worker can take an executor of the application, whose driver may be an attempt.
func (c *Cluster) shortage(a *app, need room, driver *attempt) (reason string, crowded bool) {
	var largest room
	beside := ""
	for _, w := range c.workers {
		if !w.open() || !a.runsOn(w) {
			continue
		}
		size, note := w.total, ""
		if driver != nil && driver.worker == w {
			size, note = size.minus(roomOf(driver.Size())), " beside the driver"
		}
		if size.holds(need) {
			cure := "see `ferro status`, and limit them with spark.cores.max"
			if driver != nil && !roomOf(driver.submission.job.GetNeeds().GetExecutor()).holds(need) {
				cure = "if their drivers wait too, kill one, and give submit the executors' size, so that room is kept for it"
			}
			return fmt.Sprintf("an executor needs %v, and other applications hold too much of every worker: %s", need, cure), true
		}
		if reason == "" || larger(size, largest) {
			largest, beside = size, note
		}
		reason = fmt.Sprintf("an executor needs %v, but the largest worker has %v%s: %s", need, largest, beside, cureFor("executor", need))
	}
	if reason == "" {
		reason = c.missingRuntime(a)
	}
	return reason, false
}

func larger(x, y room) bool {
	return cmp.Or(cmp.Compare(x.memoryMiB, y.memoryMiB), cmp.Compare(x.cores, y.cores)) > 0
}

// cureFor says how to make room for a driver or an executor that no worker is large enough for.
func cureFor(role string, need room) string {
	if len(need.resources) > 0 {
		return "ask for less, or add a worker that has it all: see spark.worker.resource.*"
	}
	return fmt.Sprintf("lower --%s-memory or --%[1]s-cores, or add a larger worker", role)
}

// executorAdvanced is called when an executor's state has changed.
func (c *Cluster) executorAdvanced(e *attempt) {
	a := e.app
	if c.send(a.peer, e.Attempt); e.State.Final() {
		a.Cores -= e.Cores
		if a.kept.Live {
			c.pause(a, e)
		}
	}
}

// pause applies D6 to an executor that has ended.
func (c *Cluster) pause(a *app, e *attempt) {
	if e.Stopping || e.State >= protocol.Attempt_LOST {
		return
	}
	if e.State != protocol.Attempt_FAILED {
		a.pausedUntil = c.now.Add(pauseAfterExit)
		return
	}
	if e.ranFor() >= provenAfter {
		a.failures = 0
	}
	a.failures++
	a.failuresOn[e.WorkerId]++
	failure := fmt.Sprintf("executor %d on %s failed: %s", e.Id, e.WorkerId, e.Reason)
	a.pausedUntil = c.now.Add(min(firstPause<<min(a.failures-1, 8), lastPause))
	if limit := c.config.MaxExecutorRetries; limit >= 0 && a.failures >= limit {
		a.pausedUntil = c.now.Add(pauseAtLimit)
		if len(a.live) == 0 {
			c.fail(a, fmt.Sprintf("%d executors failed in a row (spark.deploy.maxExecutorRetries). The last: %s", a.failures, failure))
			return
		}
	}
	if a.failures == 1 {
		c.notify(a, failure)
	}
}

// stopSurplus stops an executor that is back with its worker, if others have taken its place (W4).
func (c *Cluster) stopSurplus(e *attempt) {
	staying := func(other *attempt) bool { return other.counts() && !other.Stopping }
	for _, p := range e.app.kept.Profiles {
		if d, _ := e.app.demand(p, staying); p.Id == e.Profile && min(d.cores, d.executors) < 0 {
			c.stop(e)
		}
	}
}
