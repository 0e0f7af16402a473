package worker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/worker/core"
)

// rescanInterval is less than a driver takes to start, so that a release which its submit has just
// installed is on offer by the time that it registers.
const rescanInterval = 500 * time.Millisecond

// Installed returns a value for [Config.Sparks]. With homes, the worker has exactly those. Without,
// it has the site's Spark, and whichever releases are in Ferro's cache at the time.
func Installed(ctx context.Context, site *launcher.Site, homes []string) (func() []*install.Spark, error) {
	discover := len(homes) == 0
	if discover && site.SparkHome != "" {
		homes = []string{site.SparkHome}
	}
	var fixed []*install.Spark
	for _, home := range homes {
		spark, err := install.LoadSpark(home)
		if err == nil {
			_, err = usableJava(ctx, site.Env, spark)
		}
		if err != nil {
			return nil, err
		}
		fixed = append(fixed, spark)
	}
	loaded := map[string]*install.Spark{}
	return func() []*install.Spark {
		if !discover {
			return fixed
		}
		sparks := slices.Clone(fixed)
		for _, home := range install.Releases() {
			if _, tried := loaded[home]; !tried {
				loaded[home], _ = install.LoadSpark(home)
			}
			if loaded[home] != nil {
				sparks = append(sparks, loaded[home])
			}
		}
		return sparks
	}, nil
}

// usableJava returns the Java for executors of a release.
func usableJava(ctx context.Context, env conf.Env, spark *install.Spark) (*install.Java, error) {
	java, err := install.FindJava(env)
	if err != nil {
		return nil, err
	}
	if err := java.Identify(ctx); err != nil {
		return nil, err
	}
	return java, java.Check(spark)
}

// A catalog is the releases on offer. It is safe for concurrent use.
type catalog struct {
	mu        sync.Mutex
	found     []*install.Spark
	byVersion map[string]*install.Spark
}

// update replaces the catalog, and returns the offer. Of two with one version, the first counts.
func (c *catalog) update(found []*install.Spark, log zerolog.Logger) (offers []*protocol.Spark) {
	byVersion := map[string]*install.Spark{}
	for _, spark := range found {
		if byVersion[spark.Version] != nil {
			continue
		}
		offer, err := spark.Offer()
		if err != nil {
			log.Warn().Err(err).Str("home", spark.Home).Msg("not offering a Spark")
			continue
		}
		byVersion[spark.Version], offers = spark, append(offers, offer)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found, c.byVersion = found, byVersion
	return offers
}

func (c *catalog) get(version string) *install.Spark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byVersion[version]
}

func (c *catalog) all() []*install.Spark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.found
}

// watchSparks is the only writer of the catalog once it has started.
func (w *Worker) watchSparks(ctx context.Context) {
	for ticks := time.Tick(rescanInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if found := w.Sparks(); !slices.Equal(found, w.sparks.found) {
				w.post(core.Offered{Sparks: w.sparks.update(found, w.Log)})
			}
		}
	}
}
