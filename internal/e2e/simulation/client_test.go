package simulation

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// A job is one client's. That submits it, watches it to its end, and may kill it.
type job struct {
	*protocol.Job
	length time.Duration // the longest that it works

	id                    string // once it is durable
	acknowledged, told    bool
	killAsked, killAgreed bool
	runs                  []*process
	final                 *protocol.Submission
}

func newJob(w *world, index int) *job {
	size := func() *protocol.Size {
		return &protocol.Size{Cores: 1, MemoryMib: 1 + w.Int64N(2), Resources: pick(w, nil, nil, nil, map[string]int32{"gpu": 1})}
	}
	j := &job{length: pick(w, time.Second, 5*time.Second, 15*time.Second), Job: &protocol.Job{
		Name: fmt.Sprint(index), Arguments: []string{"job"}, Supervise: w.oneIn(3), Needs: &protocol.Needs{Driver: size()},
	}}
	if w.oneIn(3) {
		j.Needs = &protocol.Needs{Spark: true, SparkVersion: "4", Exact: true, Driver: &protocol.Size{Cores: 1, MemoryMib: 1}, Executor: &protocol.Size{Cores: 1, MemoryMib: 2}}
	}
	if w.oneIn(8) {
		j.TimeoutMs = 1 + w.Int64N(storm.Milliseconds())
	}
	w.after(w.upTo(storm*3/4), func() { w.submit(j) })
	return j
}

func (w *world) submit(j *job) {
	w.insist(func() proto.Message {
		if j.id != "" {
			w.count("submit repeated")
		}
		return &protocol.Submit{Key: j.Name, Job: proto.CloneOf(j.Job)}
	}, func(answer proto.Message) bool {
		w.checkAnswer(j, answer)
		j.acknowledged = true
		w.watch(j)
		if w.oneIn(5) {
			w.after(w.upTo(8*time.Second), func() { w.kill(j) })
		}
		return true
	})
}

func (w *world) watch(j *job) {
	w.insist(func() proto.Message { return &protocol.Watch{Id: j.id} }, func(answer proto.Message) bool {
		if status, ok := answer.(*protocol.Status); ok {
			w.checkAnswer(j, status)
			j.told = status.Final()
		}
		return j.told
	})
}

func (w *world) kill(j *job) {
	j.killAsked = true
	w.insist(func() proto.Message { return &protocol.Kill{Id: j.id} }, func(answer proto.Message) bool {
		_, j.killAgreed = answer.(*protocol.KillAccepted)
		w.require(j.killAgreed, noJobIsLost, "a kill of %s got %v", j.id, answer)
		return true
	})
}
