package core

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// Rules D2, D3, D7, W6, as workers would see them, over seeded random histories.
func TestNoLimitIsEverExceeded(t *testing.T) {
	starts := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		upTo := func(n int32) int32 { return random.Int32N(n + 1) }
		config := defaults()
		config.SpreadOut, config.MaxExecutorRetries, config.RetainedApplications, config.Heartbeat = seed%2 == 0, 3, 2, time.Minute
		cluster, now := New(config), origin
		workers, apps := map[Peer]*protocol.RegisterWorker{}, map[Peer]*protocol.RegisterApplication{}
		wants, running := map[string]*protocol.RegisterApplication{}, map[Peer][]*protocol.Attempt{}
		stopped := map[protocol.Key]bool{}
		step := func(from Peer, message proto.Message) {
			for _, send := range cluster.Step(now, Event{from, proto.Clone(message)}).Send {
				switch m := send.Message.(type) {
				case *protocol.ApplicationRegistered:
					wants[m.AppId] = apps[send.To]
				case *protocol.StopAttempt:
					stopped[protocol.Key{Owner: m.Owner, ID: m.Id}] = true
				case *protocol.StartAttempt:
					starts++
					running[send.To] = append(running[send.To], m.Attempt)
					w, want := workers[send.To], wants[m.Attempt.Owner]
					var cores, appCores, count int32
					var memory int64
					for peer, executors := range running {
						for _, e := range executors {
							if peer == send.To {
								cores, memory = cores+e.Cores, memory+e.MemoryMib
							}
							if e.Owner == m.Attempt.Owner {
								appCores, count = appCores+e.Cores, count+1
							}
						}
					}
					if cores > w.Cores || memory > w.MemoryMib || w.Sparks[0].Version != want.SparkVersion ||
						want.MaxCores > 0 && appCores > want.MaxCores || want.Profile.Executors != nil && count > *want.Profile.Executors ||
						m.Attempt.Cores < want.Profile.TaskCores {
						t.Fatalf("seed %d: %v for %v on %v", seed, m, want, w)
					}
				}
			}
		}
		for peer := Peer(1); peer < 120; peer++ {
			release, other := fmt.Sprint(upTo(1)), Peer(1+random.IntN(int(peer)))
			switch random.IntN(8) {
			case 0:
				workers[peer] = &protocol.RegisterWorker{Id: fmt.Sprint(peer), Cores: 1 + upTo(7), MemoryMib: int64(1 + upTo(7)), Sparks: []*protocol.Spark{{Version: release}}}
				step(peer, workers[peer])
			case 1, 2:
				apps[peer] = &protocol.RegisterApplication{Command: &protocol.Command{}, SparkVersion: release,
					Profile: &protocol.Profile{MemoryMib: int64(1 + upTo(3)), Cores: upTo(3), TaskCores: upTo(2)}, MaxCores: upTo(9)}
				step(peer, apps[peer])
			case 3:
				delete(running, other)
				step(other, nil)
			case 4:
				if app := apps[other]; app != nil {
					app.Profile.Executors = new(upTo(4))
					step(other, &protocol.RequestExecutors{Total: *app.Profile.Executors})
				}
			case 5:
				now = now.Add(time.Second)
				step(0, nil)
			default:
				for _, worker := range slices.Sorted(maps.Keys(running)) {
					if executors := running[worker]; len(executors) > 0 && upTo(1) == 0 {
						running[worker] = executors[1:]
						step(worker, &protocol.Attempt{Owner: executors[0].Owner, Id: executors[0].Id, State: protocol.Attempt_FAILED})
					}
				}
			}
		}
		for _, peer := range slices.Sorted(maps.Keys(apps)) {
			step(peer, nil)
		}
		for _, e := range slices.Concat(slices.Collect(maps.Values(running))...) {
			if !stopped[e.Key()] {
				t.Fatalf("seed %d: %v outlives its application", seed, e)
			}
		}
	}
	if starts < 3000 {
		t.Errorf("only %d executors were started, which proves little", starts)
	}
}
