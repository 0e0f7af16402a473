package core

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

func (l *load) ask(request proto.Message) proto.Message {
	l.lastPeer++
	return l.Step(l.now, Event{l.lastPeer, request}).Send[0].Message
}

func jobOf(argument string) *protocol.Job {
	return &protocol.Job{Arguments: []string{argument}, Needs: &protocol.Needs{Driver: &protocol.Size{Cores: 1, MemoryMib: 1}}}
}

// Rule C1.
func TestWhatIsTooLargeIsRefused(t *testing.T) {
	l := newLoad(0, 0, 0)
	expect := func(m *protocol.Submit, want string) {
		t.Helper()
		refusal, _ := l.ask(m).(*protocol.Refusal)
		if got := refusal.GetReason(); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect(&protocol.Submit{Job: jobOf(strings.Repeat("x", 2<<20))}, "the limits are")
	expect(&protocol.Submit{Job: jobOf("x"), Key: strings.Repeat("k", 257)}, "the limits are")
	expect(&protocol.Submit{Job: jobOf("x"), Key: strings.Repeat("k", 256)}, "")
	l.jobBytes = 1<<30 - 2000 // as if it had been sent
	expect(&protocol.Submit{Job: jobOf(strings.Repeat("x", 1000))}, "")
	expect(&protocol.Submit{Job: jobOf(strings.Repeat("x", 1000))}, "the queue is full")
}

// Rules Q1, C6.
func TestEndlessFailuresAreBounded(t *testing.T) {
	l, job := newLoad(1, 1, 1), jobOf("x")
	job.Supervise = true
	id := l.ask(&protocol.Submit{Job: job}).(*protocol.Status).Submissions[0].Id
	for attempt := range int32(110) {
		l.step(Event{1, &protocol.Attempt{Owner: id, Id: attempt, State: protocol.Attempt_FAILED}})
		l.now = l.now.Add(time.Minute)
		l.step(Event{1, &protocol.Heartbeat{}})
		l.step(Event{})
	}
	attempts := l.ask(&protocol.GetStatus{Id: id}).(*protocol.Status).Attempts()
	if len(attempts) != 101 || attempts[0].Id != 10 {
		t.Errorf("it has %d attempts from %v, and should have the last 100 and a live one", len(attempts), attempts[0])
	}
}

// Rule Q1.
func TestOnlyTheLastLostWorkersAreKept(t *testing.T) {
	l := newLoad(110, 1, 1)
	for peer := range l.workers {
		l.step(Event{From: peer + 1})
	}
	if workers := l.ask(&protocol.GetStatus{}).(*protocol.Status).Workers; len(workers) != 100 || workers[99].Id != "10" {
		t.Errorf("got %d workers, the last %v", len(workers), workers[len(workers)-1])
	}
}

func TestALargeClusterPlacesAtOnceOrByTheNextTick(t *testing.T) {
	l := newLoad(500, 1, 1)
	l.step(Event{})
	var started []int
	for range 100 {
		l.open(&protocol.Submit{Job: jobOf("x")})
		started = append(started, l.drivers)
	}
	l.step(Event{})
	if got := fmt.Sprint(started[9], started[99] < 100, l.drivers); got != "10 true 100" {
		t.Errorf("started %v, and after a tick %d", started, l.drivers)
	}
}
