package core

import (
	"cmp"
	"container/list"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// A line is the queued submissions that have the same needs, oldest first. If its first cannot start, none can, so
// the length of the queue does not add to the cost of placing.
type line struct {
	list.List
	key   string
	needs *protocol.Needs
}

func (l *line) first() *submission { return l.Front().Value.(*submission) }

func (c *Cluster) enqueue(s *submission) {
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(s.job.Needs) // It has been unmarshalled, or checked.
	if s.line = c.lines[string(key)]; s.line == nil {
		s.line = &line{key: string(key), needs: s.job.Needs}
		c.lines[s.line.key] = s.line
	}
	s.queued = s.line.PushBack(s)
	for at := s.line.Front(); s.kept.Attempts > 0 && at != s.queued; at = at.Next() { // Its place is near the front.
		if at.Value.(*submission).kept.Order > s.kept.Order {
			s.line.MoveBefore(s.queued, at)
			break
		}
	}
	c.stale = true
}

func (c *Cluster) dequeue(s *submission) {
	if s.line != nil {
		if s.line.Remove(s.queued); s.line.Len() == 0 {
			delete(c.lines, s.line.key)
		}
		s.line, s.queued = nil, nil
	}
}

// reserve has a worker keep room for a driver's first executor (C4).
func (s *submission) reserve(w *worker) {
	s.partner, s.kept.ReservedOn, w.free = w, w.Id, w.free.minus(roomOf(s.job.Needs.Executor))
}

func (c *Cluster) unreserve(s *submission) {
	if w := s.partner; w != nil {
		s.partner, s.kept.ReservedOn, w.free = nil, "", w.free.plus(roomOf(s.job.Needs.Executor))
		c.saveSubmission(s)
	}
}

// startDrivers applies C3 and C4. While an application is starving, no driver that needs executors may start.
func (c *Cluster) startDrivers(starving bool) {
	if len(c.lines) == 0 {
		return
	}
	smallest := room{cores: 1, memoryMiB: math.MaxInt64}
	for _, l := range c.lines {
		smallest.memoryMiB = min(smallest.memoryMiB, l.needs.Driver.MemoryMib, cmp.Or(l.needs.Executor.GetMemoryMib(), math.MaxInt64))
	}
	var spare []*worker
	for _, w := range c.workers {
		if w.free.holds(smallest) && w.open() {
			spare = append(spare, w)
		}
	}
	if len(spare) == 0 {
		return
	}
	byAge := func(x, y *line) int { return cmp.Compare(x.first().kept.Order, y.first().kept.Order) }
	for lines := slices.SortedFunc(maps.Values(c.lines), byAge); len(lines) > 0 && !c.atMaxDrivers(); {
		l := lines[0]
		if lines = lines[1:]; starving && l.needs.Executor != nil || !c.startDriver(l.first(), spare) || l.Len() == 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(lines, l, byAge)
		lines = slices.Insert(lines, at, l)
	}
}

func (c *Cluster) atMaxDrivers() bool {
	return c.config.MaxDrivers > 0 && c.drivers >= c.config.MaxDrivers
}

// startDriver starts a submission's driver on one of the workers, if it can.
func (c *Cluster) startDriver(s *submission, workers []*worker) bool {
	needs := s.job.Needs
	release := c.releaseFor(needs)
	w, partner := c.propose(needs, release, needs.Executor, workers, free)
	if w == nil && needs.Executor != nil {
		// If no executor could ever fit, waiting gains nothing, and the driver may never ask for one.
		if ever, _ := c.propose(needs, release, needs.Executor, c.workers, total); ever == nil {
			w, _ = c.propose(needs, release, nil, workers, free)
		}
	}
	if w == nil {
		return false
	}
	c.dequeue(s)
	e := &attempt{submission: s, worker: w, Attempt: &protocol.Attempt{Id: s.kept.Attempts, Supervised: s.job.Supervise}}
	s.kept.Attempts++
	s.SparkVersion, s.WorkerId = release, w.Id
	c.saveSubmission(s)
	c.launch(e, roomOf(needs.Driver))
	c.addDriver(e)
	if partner != nil {
		s.reserve(partner)
	}
	return true
}

func (c *Cluster) addDriver(e *attempt) {
	c.drivers++
	c.launches[e.Key().String()] = &launch{WatchLaunch: &protocol.WatchLaunch{Id: e.Key().String()}, driver: e}
}

func free(w *worker) room  { return w.free }
func total(w *worker) room { return w.total }

// suits reports whether a worker is open, and has the platform and the release of a job.
func suits(w *worker, needs *protocol.Needs, release string) bool {
	return w.open() && (needs.Platform == "" || needs.Platform == w.Platform) && (!needs.Spark || slices.Contains(w.SparkVersions, release))
}

// propose returns a worker for a driver, and if executor is not nil another or the same for that. It returns nil
// unless there is room for both.
func (c *Cluster) propose(needs *protocol.Needs, release string, executor *protocol.Size, workers []*worker, has func(*worker) room) (best, partner *worker) {
	driver := roomOf(needs.Driver)
	var hosts []*worker // Two are enough: one of them is not the driver's.
	for _, w := range workers {
		if executor == nil || len(hosts) == 2 {
			break
		} else if has(w).holds(roomOf(executor)) && suits(w, needs, release) {
			hosts = append(hosts, w)
		}
	}
	for _, w := range workers {
		if best != nil && (!c.config.SpreadOutDrivers || has(w).cores <= has(best).cores) || !has(w).holds(driver) || !suits(w, needs, release) {
			continue
		}
		if executor == nil {
			best = w
		} else if at := slices.IndexFunc(hosts, func(host *worker) bool { return host != w || has(w).minus(driver).holds(roomOf(executor)) }); at >= 0 {
			best, partner = w, hosts[at]
		}
	}
	return best, partner
}

// releaseFor returns the Spark release that a job would get, or "".
func (c *Cluster) releaseFor(needs *protocol.Needs) (release string) {
	if needs.Exact || !needs.Spark {
		return needs.SparkVersion
	}
	wanted, most := strings.Split(needs.SparkVersion, "."), -1
	for _, spark := range c.offered() {
		parts, shared := strings.Split(spark.Version, "."), 0
		for shared < min(len(parts), len(wanted)) && parts[shared] == wanted[shared] {
			shared++
		}
		if shared > most {
			release, most = spark.Version, shared
		}
	}
	return release
}

// explainer returns a function that says why a submission waits or has ended, for as long as nothing changes.
func (c *Cluster) explainer() func(*submission) string {
	reasons := map[*line]string{}
	return func(s *submission) string {
		if s.line != nil {
			if reasons[s.line] == "" {
				reasons[s.line] = c.whyQueued(s.line.needs)
			}
			return reasons[s.line]
		}
		for _, e := range s.live {
			if e.worker.peer == 0 {
				return "its worker is not connected, so its state may be out of date"
			} else if e.Stopping {
				return "it is being stopped"
			} else if e.State == protocol.Attempt_LAUNCHING {
				return "its worker is fetching its files and starting it"
			}
			for _, a := range c.launches[e.Key().String()].apps {
				if a.kept.Live && a.Reason != "" {
					return a.Reason
				}
			}
		}
		return s.Reason
	}
}

func (c *Cluster) whyQueued(needs *protocol.Needs) string {
	if reason := c.noWorker(); reason != "" {
		return reason
	} else if c.atMaxDrivers() {
		return fmt.Sprintf("%d drivers are running, which is spark.deploy.maxDrivers", c.drivers)
	}
	release, driver := c.releaseFor(needs), roomOf(needs.Driver)
	var largest room
	for _, w := range c.workers {
		if !suits(w, needs, release) {
			continue
		} else if w.total.holds(driver) && needs.Executor != nil {
			return fmt.Sprintf("its driver needs %v and its first executor %v, and other jobs hold too much: see `ferro status`", driver, roomOf(needs.Executor))
		} else if w.total.holds(driver) {
			return fmt.Sprintf("its driver needs %v, and other jobs hold too much of every worker: see `ferro status`", driver)
		} else if larger(w.total, largest) {
			largest = w.total
		}
	}
	switch {
	case largest.cores > 0:
		return fmt.Sprintf("its driver needs %v, but the largest worker has %v: %s", driver, largest, cureFor("driver", driver))
	case needs.Spark:
		return c.missingRelease("it needs Spark " + release + ", which no worker has")
	}
	return c.missingPlatform(needs.Platform)
}
