//go:build linux

package web

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

// pretendToWork registers a worker that sends heartbeats, and reports every attempt as having exited at once.
func (c *cluster) pretendToWork(id string) {
	stream, _ := c.open(&protocol.RegisterWorker{Id: id, Host: "127.0.0.1", Cores: 16, MemoryMib: 65536, Platform: protocol.Platform, WebPort: 8081})
	go func() {
		for ticks := time.Tick(time.Second); stream.Send(&protocol.Heartbeat{}) == nil; {
			<-ticks
		}
	}()
	go func() {
		for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
			if start, ok := message.(*protocol.StartAttempt); ok {
				start.Attempt.State, start.Attempt.ExitCode = protocol.Attempt_EXITED, new(int32(0))
				_ = stream.Send(start.Attempt)
			}
		}
	}()
}

// BenchmarkALargeCluster times a real master that has 1,000 workers, 10,000 finished submissions, and the 200 ended
// applications that it remembers by default.
func BenchmarkALargeCluster(b *testing.B) {
	c := startCluster(b)
	var app string
	for range 200 {
		var driver *protocol.Stream
		app, driver = c.register("ended", "", "")
		driver.Close()
	}
	for i := range 1000 {
		c.pretendToWork(fmt.Sprint("worker-", i))
	}
	id := c.submit("first", "true")
	var submitting errgroup.Group
	submitting.SetLimit(32)
	for i := range 9999 {
		submitting.Go(func() error {
			c.submit(fmt.Sprint("job ", i), "true")
			return nil
		})
	}
	_ = submitting.Wait()
	h.Eventually(b, "all have finished", func() bool {
		return ask[*protocol.Status](c, &protocol.GetStatus{Limit: 1}).SubmissionCounts["FINISHED"] == 10_000
	})
	measure := func(name string, once func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			var times []float64
			for b.Loop() {
				start := time.Now()
				once(b)
				times = append(times, time.Since(start).Seconds()*1000)
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2], "median-ms")
			b.ReportMetric(times[len(times)-1], "worst-ms")
		})
	}
	for _, path := range []string{
		"/", "/?q=job+99", "/submissions?page=200", "/applications", "/workers", "/submissions/" + id, "/app/?appId=" + app,
		"/logs/" + id + "/0", "/json/", "/metrics", "/metrics/master/prometheus",
	} {
		measure(path, func(b *testing.B) { get(b, c.web+path) })
	}
	measure("ferro status", func(b *testing.B) { h.Run(b, c.env, binary, "status", "--master", c.URL).Expect(0) })
	measure("ferro status --json", func(b *testing.B) { h.Run(b, c.env, binary, "status", "--json", "--master", c.URL).Expect(0) })
}
