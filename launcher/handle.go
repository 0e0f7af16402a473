package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"os/exec"
	"sync"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// A State is how far a job has come. It only moves forward, may skip some, and ends in exactly one final state.
type State int

// The states. The last four are final.
const (
	Unknown   State = iota // its driver has not been heard from
	Connected              // its driver is starting
	Submitted              // its driver is registering with a master
	Running                // its driver has registered, or it is a plain command that has started
	Finished               // it exited with code 0
	Failed                 // it was refused, or exited with another code
	Killed                 // it was stopped, through its handle, by a signal or at its timeout
	Lost                   // its outcome is unknown: the handle was disconnected, or submit was killed
)

func (s State) String() string {
	return [...]string{"UNKNOWN", "CONNECTED", "SUBMITTED", "RUNNING", "FINISHED", "FAILED", "KILLED", "LOST"}[s]
}

// Final reports whether a handle in this state will change no more.
func (s State) Final() bool { return s >= Finished }

// Info is what a handle knows at one moment.
type Info struct {
	State State
	AppID string // empty until the driver has one
	// SubmissionID is for [Launcher.Attach]. It is empty until a job in cluster mode has been accepted.
	SubmissionID string
	// Reason is the latest word on why the job waits or is in trouble, and at last why it did not finish.
	Reason string
	// ExitCode is submit's, and so the application's. It is -1 until the end, and for a job that is [Lost].
	ExitCode int
}

// An Error is the end of a job that did not finish.
type Error struct{ Info }

func (e *Error) Error() string { return fmt.Sprintf("the job is %v: %s", e.State, e.Reason) }

// The two processes of a launch that join its handle, each with a secret of its own.
const (
	bySubmit = iota
	byDriver
)

// A Handle follows one job. It is safe for concurrent use.
type Handle struct {
	cmd        *exec.Cmd   // submit; nil if the handle was attached
	attachment *attachment // nil unless it was
	secrets    [2]string
	streams    sync.WaitGroup // that have joined, and are still being read
	done       chan struct{}

	mu      sync.Mutex // guards the fields below
	history []Info
	changed chan struct{}         // closed and replaced at each change
	submit  *protocol.Stream      // nil until submit joins
	orders  []proto.Message       // for submit, when it does
	ended   *protocol.LaunchEnded // submit's report
	asked   bool                  // whether Stop or Kill has been called
	leaving bool                  // whether Disconnect has
}

func newHandle() *Handle {
	return &Handle{
		secrets: [2]string{rand.Text(), rand.Text()}, history: []Info{{ExitCode: -1}},
		done: make(chan struct{}), changed: make(chan struct{}),
	}
}

// Info returns what is known now.
func (h *Handle) Info() Info {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.history[len(h.history)-1]
}

// Changes yields every change in order, from the job's start to its final state or the end of ctx. Any number
// of readers may take their time, and none holds up the job.
func (h *Handle) Changes(ctx context.Context) iter.Seq[Info] {
	return func(yield func(Info) bool) {
		for next := 1; ctx.Err() == nil; {
			h.mu.Lock()
			unseen, changed := h.history[next:], h.changed
			h.mu.Unlock()
			for _, info := range unseen {
				if next++; !yield(info) || info.State.Final() {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

// Done is closed when the state is final. Unless that is [Lost], all the job's processes are gone by then, and
// all its output has been written.
func (h *Handle) Done() <-chan struct{} { return h.done }

// Wait returns nil when the job has finished, an [*Error] when it has ended otherwise, or the error of ctx.
func (h *Handle) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-h.done:
	}
	if info := h.Info(); info.State != Finished {
		return &Error{info}
	}
	return nil
}

// Stop sends the job's processes SIGTERM, and SIGKILL after spark.ferro.stopGrace. It does not wait.
func (h *Handle) Stop() { h.stop(false) }

// Kill is Stop with no grace period. In cluster mode it is the same as Stop.
func (h *Handle) Kill() { h.stop(true) }

func (h *Handle) stop(force bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.leaving || h.history[len(h.history)-1].State.Final() {
		return
	}
	if h.asked = true; h.attachment != nil {
		h.attachment.kill()
	} else if h.order(&protocol.StopLaunch{Force: force}); h.submit == nil {
		// Submit is still in phase one, perhaps installing Spark, and has started no job.
		_ = syscall.Kill(-h.cmd.Process.Pid, syscall.SIGKILL)
	}
}

// Disconnect lets the job go on without this handle or this program. It returns when that is so, with the
// state [Lost], or with the job's own if it has ended first.
func (h *Handle) Disconnect() {
	h.mu.Lock()
	if !h.asked && !h.leaving {
		if h.leaving = true; h.attachment != nil {
			h.attachment.leave()
		} else {
			h.order(&protocol.Disconnect{})
		}
	}
	h.mu.Unlock()
	<-h.done
}

// order sends submit a message, now or when it joins. The caller holds mu.
func (h *Handle) order(message proto.Message) {
	if h.submit == nil {
		h.orders = append(h.orders, message)
	} else {
		_ = h.submit.Send(message) // It fails only when submit is ending.
	}
}

// update applies a change, unless the state is final.
func (h *Handle) update(change func(*Info)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.history[len(h.history)-1]
	info := last
	if change(&info); info == last || last.State.Final() {
		return
	}
	h.history = append(h.history, info)
	close(h.changed)
	if h.changed = make(chan struct{}); info.State.Final() {
		close(h.done)
	}
}

// advance applies H2 to what a driver says.
func (h *Handle) advance(change *protocol.LaunchChanged) {
	h.update(func(info *Info) {
		if state := State(change.State); state > info.State && !state.Final() {
			info.State = state
		}
		info.AppID, info.SubmissionID = cmp.Or(change.AppId, info.AppID), cmp.Or(change.SubmissionId, info.SubmissionID)
	})
}

// follow waits for submit, and applies H3.
func (h *Handle) follow(ctx context.Context) {
	release := context.AfterFunc(ctx, h.Stop)
	err := h.cmd.Wait()
	release()
	launcherServer.forget(h)
	h.streams.Wait() // What the driver said before it ended is still to be read.
	launcherServer.remove(h)
	h.update(func(info *Info) {
		info.ExitCode, info.Reason = h.cmd.ProcessState.ExitCode(), h.ended.GetReason()
		_, exited := errors.AsType[*exec.ExitError](err)
		switch {
		case h.ended.GetKilled():
			info.State = Killed
		case h.ended == nil && h.asked:
			info.State, info.ExitCode, info.Reason = Killed, 128+int(syscall.SIGKILL), "it was stopped before it started"
		case h.ended.GetLost():
			info.State, info.ExitCode = Lost, -1
		case info.ExitCode < 0 && info.SubmissionID != "":
			info.State, info.Reason = Lost, fmt.Sprintf("submit ended with %v, and the job goes on: attach to it", err)
		case info.ExitCode < 0:
			info.State, info.Reason = Lost, fmt.Sprintf("submit ended with %v, and the job with it", err)
		case info.ExitCode != 0:
			info.State, info.Reason = Failed, cmp.Or(info.Reason, fmt.Sprintf("submit ended with %v", err))
		case err != nil && !exited:
			info.State, info.Reason = Failed, fmt.Sprintf("its output was lost: %v", err)
		default:
			info.State = Finished
		}
	})
}
