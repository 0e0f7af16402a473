package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/internal/version"
	"github.com/ferro-launch/ferro/protocol"
)

// joinGrace is how long a registered application waits for a worker with its release, once workers
// without it have joined: those of a cluster that is starting come in any order.
const joinGrace = 3 * time.Second

// release tracks the search for an application's Spark release (D3, D4).
type release struct {
	offered      []string  // the versions last offered to a driver that did not name its own
	choosing     bool      // that offer is not answered yet
	missingSince time.Time // when workers were first found to lack it
}

func (a *app) choose(version string) {
	if a.release.choosing && slices.Contains(a.release.offered, version) {
		a.SparkVersion = version
	}
	a.release.choosing = false
}

// settleRelease moves the search on, and registers or refuses the application when it can. It
// returns why no executor can be placed yet, or "" if the release is no obstacle.
func (c *Cluster) settleRelease(a *app) (reason string) {
	r := &a.release
	if a.kept.Settled {
		return ""
	}
	sparks := c.offered()
	versions := versionsOf(sparks)
	switch {
	case slices.ContainsFunc(c.workers, func(w *worker) bool { return w.State != protocol.Worker_LOST && a.runsOn(w) }):
		a.kept.Settled = true
		c.saveApp(a)
		c.register(a)
		return ""
	case c.noWorker() != "":
		r.missingSince = time.Time{}
		c.register(a)
		return c.noWorker()
	case a.command.Program == nil && a.SparkVersion == "" && !r.choosing && !slices.Equal(versions, r.offered):
		r.offered, r.choosing = versions, true
		c.send(a.peer, &protocol.SparkOffer{Sparks: sparks})
	}
	if r.choosing {
		return "the driver is being asked which Spark release it can use"
	}
	if r.missingSince.IsZero() {
		r.missingSince = c.now
	}
	reason = c.missingRuntime(a)
	if !a.kept.Registered || c.now.Sub(r.missingSince) >= joinGrace {
		c.fail(a, reason)
	}
	return reason
}

// runsOn reports whether a worker has the application's release, or its program's platform.
func (a *app) runsOn(w *worker) bool {
	if command := a.command; command.Program != nil {
		return command.Platform == w.Platform
	}
	return slices.Contains(w.SparkVersions, a.SparkVersion)
}

// missingRuntime says why the application runs on no open worker.
func (c *Cluster) missingRuntime(a *app) string {
	switch {
	case c.noWorker() != "":
		return c.noWorker()
	case a.command.Program != nil:
		return c.missingPlatform(a.command.Platform)
	case a.SparkVersion == "":
		return c.missingRelease("this driver's Spark release is not compatible with any that the workers have")
	}
	return c.missingRelease("this driver runs Spark " + a.SparkVersion + ", which no worker has")
}

func (c *Cluster) missingPlatform(platform string) string {
	return fmt.Sprintf("this program is built for %s, which no worker is: run it from a machine like theirs, such as %s", platform, c.workers[0].Platform)
}

func (c *Cluster) missingRelease(cause string) string {
	offered := versionsOf(c.offered())
	if len(offered) == 0 {
		return "no worker has Spark: start one with --spark-home"
	}
	return fmt.Sprintf("%s. They have Spark %s: submit with one of those, or give a worker the driver's with --spark-home",
		cause, strings.Join(offered, ", "))
}

func (c *Cluster) register(a *app) {
	if !a.kept.Registered {
		a.kept.Registered = true
		c.saveApp(a)
		var cores int32
		for _, w := range c.workers {
			if w.open() && a.runsOn(w) {
				cores += w.Cores
			}
		}
		c.send(a.peer, &protocol.ApplicationRegistered{AppId: a.Id, Cores: min(cores, cmp.Or(a.kept.MaxCores, cores))})
	}
}

func versionsOf(sparks []*protocol.Spark) (versions []string) {
	for _, spark := range sparks {
		versions = append(versions, spark.Version)
	}
	return versions
}

// offered returns one of each release that workers have, newest first. One that is away still counts.
func (c *Cluster) offered() []*protocol.Spark {
	if c.sparks == nil {
		byVersion := map[string]*protocol.Spark{}
		for _, w := range c.workers {
			for _, spark := range w.kept.Sparks {
				if w.State != protocol.Worker_LOST && !w.Draining {
					byVersion[spark.Version] = cmp.Or(byVersion[spark.Version], spark)
				}
			}
		}
		c.sparks = slices.AppendSeq([]*protocol.Spark{}, maps.Values(byVersion))
		slices.SortFunc(c.sparks, func(a, b *protocol.Spark) int { return version.Compare(b.Version, a.Version) })
	}
	return c.sparks
}

// Sparks returns every release that the cluster knows, from workers and from watched launches. The
// caller must not change them.
func (c *Cluster) Sparks() []*protocol.Spark {
	sparks := slices.Clone(c.offered())
	for _, l := range c.launches {
		if l.Spark != nil {
			sparks = append(sparks, l.Spark)
		}
	}
	return sparks
}
