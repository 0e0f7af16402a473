package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

// scaleRows are about one large master.
var scaleRows = []row{
	{name: "The master's CPU time a job, with 1,000 workers and 100,000 queued", target: 1 / 1.5, long: true, prepare: func(b *bench) []side {
		b.needsNoWarmUp = true
		at := func(workers int) func() figure {
			return b.within(func(b *bench) figure {
				cluster, jobs := b.queued(100*workers), 100*workers
				b.drain(cluster, workers, jobs)
				if workers == 1000 {
					b.note = fmt.Sprintf("%.0f MB at most", b.memory(cluster.Master.Process.Pid, "status", "VmHWM")/1e6)
				}
				cluster.Master.Signal(syscall.SIGTERM)
				state := cluster.Master.Expect(0).ProcessState
				return figure{value: (state.UserTime() + state.SystemTime()).Seconds() / float64(jobs)}
			})
		}
		return []side{{"A tenth of both:", at(100)}, {"", at(1000)}}
	}},
	{name: "Restart of a master with 100,000 queued", prepare: func(b *bench) []side {
		cluster := b.queued(100_000)
		return []side{timed("", func() {
			cluster.RestartMaster(syscall.SIGKILL)
			if b.count(cluster, "SUBMITTED") != 100_000 {
				b.Fatalf("jobs were lost")
			}
		})}
	}},
}

func (b *bench) count(cluster *h.Cluster, state string) int {
	return int(h.Must(protocol.Ask[*protocol.Status](context.Background(), cluster.Client(), &protocol.GetStatus{Limit: 1}))(b).SubmissionCounts[state])
}

// queued returns a master with no worker, to which 200 clients have submitted some jobs.
func (b *bench) queued(jobs int) *h.Cluster {
	cluster := h.StartMasterWith(b, b.env, h.OwnHost())
	var clients sync.WaitGroup
	var next atomic.Int64
	for range 200 {
		clients.Go(func() {
			session := h.Must(cluster.Client().Connect(context.Background()))(b)
			defer session.Close()
			for n := next.Add(1); n <= int64(jobs); n = next.Add(1) {
				b.submit(session, fmt.Sprint("job-", n), "true")
			}
		})
	}
	clients.Wait()
	return cluster
}

// drain connects simulated workers of four cores, whose attempts end at once, and returns when all jobs have.
func (b *bench) drain(cluster *h.Cluster, workers, jobs int) {
	var ended atomic.Int64
	var registered sync.WaitGroup
	registered.Add(workers)
	for n := range workers {
		session := h.Must(cluster.Client().Connect(context.Background()))(b)
		b.Cleanup(func() { session.Close() })
		stream := h.Must(session.Request(&protocol.RegisterWorker{Id: fmt.Sprint("worker-", n), Cores: 4, MemoryMib: 4096}))(b)
		var sending sync.Mutex
		send := func(message proto.Message) error {
			sending.Lock()
			defer sending.Unlock()
			return stream.Send(message)
		}
		go func() {
			for send(&protocol.Heartbeat{}) == nil {
				time.Sleep(time.Second)
			}
		}()
		go func() {
			for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
				switch m := message.(type) {
				case *protocol.WorkerRegistered:
					registered.Done()
					registered.Wait() // The whole cluster is there before any of the queue has gone.
				case *protocol.StartAttempt:
					m.Attempt.State = protocol.Attempt_RUNNING
					_ = send(m.Attempt)
					m.Attempt.State, m.Attempt.ExitCode = protocol.Attempt_EXITED, new(int32(0))
					_ = send(m.Attempt)
				case *protocol.ForgetAttempt:
					ended.Add(1)
				}
			}
		}()
	}
	h.Eventually(b, "all have ended", func() bool { return ended.Load() == int64(jobs) })
	if b.count(cluster, "FINISHED") != min(jobs, 10_000) {
		b.Fatalf("not all have finished")
	}
}
