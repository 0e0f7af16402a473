package core

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferro-launch/ferro/protocol"
)

const registration = `RegisterWorker{id:"w" cores:2 memory_mib:2`

// A script's clock starts at 1 s after the Unix epoch.
type script struct {
	t   *testing.T
	w   *Worker
	now time.Time
}

func newScript(t *testing.T, leader Leader, attempts ...*protocol.Attempt) *script {
	return &script{t, New(&protocol.RegisterWorker{Id: "w", Cores: 2, MemoryMib: 2, Attempts: attempts}, leader), time.UnixMilli(1000)}
}

func registered(t *testing.T) *script {
	s := newScript(t, Leader{"c", 1})
	s.expect(Connected{}, registration+"}")
	s.expect(accept("c", 1), "heard 1000 answered 1000 Heartbeat{sent_unix_ms:1000}")
	return s
}

func (s *script) at(ms int64) *script {
	s.now = time.UnixMilli(ms)
	return s
}

func (s *script) expect(event Event, want string) {
	s.t.Helper()
	var got []string
	add := func(happened bool, words ...any) {
		if happened {
			got = append(got, strings.Fields(fmt.Sprintln(words...))...)
		}
	}
	effects := s.w.Step(s.now, event)
	add(effects.Follow != nil, "follow", effects.Follow)
	add(effects.Stop != nil, "stop", effects.Stop)
	add(!effects.Heard.IsZero(), "heard", effects.Heard.UnixMilli())
	add(!effects.Answered.IsZero(), "answered", effects.Answered.UnixMilli())
	for _, start := range effects.Start {
		add(true, "start", start.Attempt.Key())
	}
	add(effects.Forget != nil, "forget", effects.Forget)
	add(effects.Logs != nil, "logs", effects.Logs)
	for _, m := range effects.Send {
		add(true, fmt.Sprintf("%s{%v}", m.ProtoReflect().Descriptor().Name(), m))
	}
	add(effects.Disconnect, "disconnect")
	add(effects.Left, "left")
	if got := strings.Join(got, " "); got != want {
		s.t.Errorf("%+v:\n got %s\nwant %s", event, got, want)
	}
}

func accept(cluster string, epoch int64, stop ...*protocol.StopAttempt) Received {
	return Received{&protocol.WorkerRegistered{Cluster: cluster, Epoch: epoch, HeartbeatMs: 1000, Stop: stop}}
}

func start(id, cores int32, memory int64, resources ...*protocol.Resource) Received {
	return Received{&protocol.StartAttempt{Attempt: &protocol.Attempt{Id: id, Cores: cores, MemoryMib: memory, Resources: resources}}}
}

// advanced is of attempt 1.
func advanced(state protocol.Attempt_State) Advanced {
	return Advanced{&protocol.Attempt{Id: 1, State: state}}
}

const noRoom = ` state:RETURNED reason:"its worker has no room for it"`

// Rules W1, W3.
func TestHeartbeatsAndReconnection(t *testing.T) {
	s := registered(t)
	s.expect(start(1, 1, 0), "start /1")
	s.expect(advanced(protocol.Attempt_RUNNING), "Attempt{id:1 cores:1 state:RUNNING}")
	s.at(1900).expect(Tick{}, "")
	s.at(2000).expect(Tick{}, "Heartbeat{sent_unix_ms:2000}")
	s.at(6000).expect(Tick{}, "Heartbeat{sent_unix_ms:6000}")
	s.at(6100).expect(Tick{}, "disconnect")
	s.at(9000).expect(Tick{}, "")
	s.expect(Offered{[]*protocol.Spark{{Version: "4"}}}, "")
	s.expect(Connected{}, registration+` sparks:{version:"4"} attempts:{id:1 cores:1 state:RUNNING}}`)

	// Until the answer it sends no heartbeat and takes no order, and it does not wait for ever.
	s.at(11000).expect(Tick{}, "")
	s.expect(start(2, 1, 0), "")
	s.at(21100).expect(Tick{}, "disconnect")
}

// Rules W3, W5.
func TestARestartKeepsAttempts(t *testing.T) {
	s := newScript(t, Leader{"c", 1}, &protocol.Attempt{Id: 1, Cores: 2})
	s.expect(Connected{}, registration+" attempts:{id:1 cores:2}}")
	s.expect(accept("c", 1, &protocol.StopAttempt{Id: 1}), "stop [/1] heard 1000 answered 1000 Heartbeat{sent_unix_ms:1000}")
	s.expect(start(1, 2, 0), "")
	s.expect(start(2, 1, 0), "Attempt{id:2 cores:1"+noRoom+"}")
}

// Rules W5, W6, W7.
func TestAttempts(t *testing.T) {
	s := registered(t)
	s.expect(start(1, 1, 2), "start /1")
	s.expect(start(1, 1, 2), "")
	s.expect(Received{&protocol.ForgetAttempt{Id: 1}}, "")
	s.expect(Received{&protocol.StopAttempt{Id: 1}}, "stop [/1]")
	s.expect(Received{&protocol.StopAttempt{Id: 1}}, "")
	s.expect(start(2, 1, 1), "Attempt{id:2 cores:1 memory_mib:1"+noRoom+"}")
	s.expect(Received{&protocol.ForgetAttempt{Id: 2}}, "forget [/2]")

	const killed = "{id:1 cores:1 memory_mib:2 state:KILLED stopping:true}"
	s.expect(advanced(protocol.Attempt_KILLED), "Attempt"+killed)
	s.expect(advanced(protocol.Attempt_RUNNING), "")
	s.expect(start(1, 1, 2), "")
	s.expect(Connected{}, registration+" attempts:"+killed+"}")
	s.expect(accept("c", 1), "heard 1000 answered 1000 Heartbeat{sent_unix_ms:1000}")
	s.expect(start(3, 2, 2), "start /3")
	s.expect(Received{&protocol.GetLog{Id: 1}}, "logs [id:1]")
	s.expect(Received{&protocol.ForgetAttempt{Id: 1}}, "forget [/1]")
}

// Rule W5.
func TestEachDeviceHasOneHolder(t *testing.T) {
	gpu := func(addresses ...string) *protocol.Resource {
		return &protocol.Resource{Name: "gpu", Addresses: addresses}
	}
	s := registered(t)
	s.w.offer.Resources = []*protocol.Resource{gpu("0", "1")}
	s.expect(start(1, 0, 0, gpu("0")), "start /1")
	s.expect(start(2, 0, 0, gpu("0")), "Attempt{id:2"+noRoom+` resources:{name:"gpu" addresses:"0"}}`)
	s.expect(start(3, 0, 0, gpu("2")), "Attempt{id:3"+noRoom+` resources:{name:"gpu" addresses:"2"}}`)
	s.expect(start(4, 0, 0, gpu("1")), "start /4")
}

// Rule W8.
func TestLeasesRunFromWhatWasAnswered(t *testing.T) {
	s := registered(t)
	s.at(4000).expect(Received{&protocol.Heartbeat{SentUnixMs: 2000}}, "heard 2000 answered 4000")
	s.expect(Disconnected{}, "")
	s.expect(Received{&protocol.Heartbeat{SentUnixMs: 3000}}, "")
	s.at(5000).expect(Leaderless{}, "answered 5000")
	s.at(6000).expect(Connected{}, registration+"}")
	s.at(9000).expect(accept("c", 1), "heard 6000 answered 9000 Heartbeat{sent_unix_ms:9000}")
}

// Rule W9.
func TestOnlyTheLatestLeaderIsFollowed(t *testing.T) {
	const accepted = " heard 1000 answered 1000 Heartbeat{sent_unix_ms:1000}"
	s := newScript(t, Leader{"c", 5})
	for _, try := range []struct {
		answer Received
		want   string
	}{
		{accept("c", 4), "disconnect"},
		{accept("c", 7), "follow &{c 7}" + accepted},
		{accept("c", 6), "disconnect"},
		{accept("other", 1), "follow &{other 1}" + accepted},
	} {
		s.expect(Connected{}, registration+"}")
		s.expect(try.answer, try.want)
	}
}

// Rule W10.
func TestLeavingWaitsUntilTheMasterHasAll(t *testing.T) {
	s := registered(t)
	s.expect(start(1, 1, 0), "start /1")
	s.expect(Leave{}, "stop [/1] Drain{}")
	s.expect(start(2, 1, 0), "Attempt{id:2 cores:1"+noRoom+"}")
	s.at(1500).expect(advanced(protocol.Attempt_KILLED),
		`Attempt{id:1 cores:1 state:KILLED reason:"its worker was stopped, with its jobs" stopping:true} Heartbeat{sent_unix_ms:1500}`)
	s.expect(Received{&protocol.Heartbeat{SentUnixMs: 1000}}, "heard 1000 answered 1500")
	s.expect(Received{&protocol.Heartbeat{SentUnixMs: 1500}}, "heard 1500 answered 1500 left")

	newScript(t, Leader{}).expect(Leave{}, "left")
}
