package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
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

	maxEndedExecutors = 100
)

// An executor is live from its placement until a final state.
type executor struct {
	*protocol.Executor
	app      *app // nil if a worker brought it to its registration
	worker   *worker
	placed   time.Time
	stopping bool
}

func sortedExecutors(executors map[protocol.ExecutorKey]*executor) []*executor {
	return slices.SortedFunc(maps.Values(executors), func(a, b *executor) int {
		return cmp.Or(cmp.Compare(a.AppId, b.AppId), cmp.Compare(a.Id, b.Id))
	})
}

func (c *Cluster) start(a *app, w *worker, cores int32) {
	e := &executor{app: a, worker: w, placed: c.now, Executor: &protocol.Executor{
		AppId: a.Id, Id: a.executorCount, WorkerId: w.Id, Host: w.Host,
		Cores: cores, MemoryMib: a.wants.ExecutorMemoryMib, State: protocol.Executor_LAUNCHING,
	}}
	a.executorCount++
	a.executors[e.Key()] = e
	a.Cores += cores
	a.failuresOn[w.Id] += 0 // The key alone records that the application has been there.
	w.hold(e)
	start := &protocol.StartExecutor{Executor: e.Executor, SparkVersion: a.SparkVersion, Command: a.wants.Command}
	if l := c.launches[a.wants.LaunchId]; l != nil {
		start.Python = l.Python
	}
	c.send(w.peer, start)
	c.send(a.peer, e.Executor)
	if a.State == protocol.Application_WAITING {
		c.setState(a, protocol.Application_RUNNING, "")
	}
}

func (c *Cluster) stop(e *executor) {
	if !e.stopping {
		e.stopping, c.stale = true, true
		c.send(e.worker.peer, &protocol.StopExecutor{AppId: e.AppId, Id: e.Id})
	}
}

// advance moves an executor to the later state in update.
func (c *Cluster) advance(e *executor, update *protocol.Executor) {
	e.State, e.ExitCode, e.Reason, e.Folder = update.State, update.ExitCode, update.Reason, cmp.Or(update.Folder, e.Folder)
	c.changed(e.Executor)
	if e.State.Final() {
		e.worker.release(e)
	}
	a := e.app
	if a == nil {
		return
	}
	c.send(a.peer, e.Executor)
	if e.State.Final() {
		delete(a.executors, e.Key())
		a.Cores -= e.Cores
		a.ended = keepLast(append(a.ended, e.Executor), maxEndedExecutors)
		if a.peer != 0 {
			c.pause(a, e)
		}
	}
}

// pause applies D6 to an executor that has ended.
func (c *Cluster) pause(a *app, e *executor) {
	if e.stopping || e.State == protocol.Executor_LOST {
		return
	}
	if e.State != protocol.Executor_FAILED {
		a.pausedUntil = c.now.Add(pauseAfterExit)
		return
	}
	if c.now.Sub(e.placed) >= provenAfter {
		a.failures = 0
	}
	a.failures++
	a.failuresOn[e.WorkerId]++
	failure := fmt.Sprintf("executor %d on %s failed: %s", e.Id, e.WorkerId, e.Reason)
	a.pausedUntil = c.now.Add(min(firstPause<<min(a.failures-1, 8), lastPause))
	if limit := c.config.MaxExecutorRetries; limit >= 0 && a.failures >= limit {
		a.pausedUntil = c.now.Add(pauseAtLimit)
		if len(a.executors) == 0 {
			c.fail(a, fmt.Sprintf("%d executors failed in a row (spark.deploy.maxExecutorRetries). The last: %s", a.failures, failure))
			return
		}
	}
	if a.failures == 1 {
		c.notify(a, failure)
	}
}
