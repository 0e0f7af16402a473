// Package protocol is Ferro's native protocol, as SPEC.md defines it: the messages, the
// authenticated session that carries them, and the check on who may connect.
package protocol

//go:generate sh -c "protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=paths=source_relative:. ferro.proto"

import (
	"fmt"
	"runtime"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Version is the protocol's version.
const Version = 1

// Magic starts a connection in each direction.
const Magic = "\x89FERRO\r\n"

// Variables by which submit speaks to a Ferro master through a JVM driver. Each travels as the
// setting spark.executorEnv.NAME.
const (
	EnvLaunchID     = "FERRO_LAUNCH_ID"
	EnvSparkVersion = "FERRO_SPARK_VERSION"
	EnvExecutors    = "FERRO_EXECUTORS"
)

// EnvProperties names the file of settings that submit gives an executable, which also gets EnvLaunchID.
const EnvProperties = "FERRO_PROPERTIES_FILE"

// Platform is this program's, as a Command and a worker name it.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// SetExecutorCount applies --num-executors. Unless their size is set they share the application's
// cores, or have one task's each, since the first would otherwise take every core of its worker.
func (r *RegisterApplication) SetExecutorCount(count int32) {
	if r.Profile.Executors = &count; r.Profile.Cores == 0 {
		r.Profile.Cores = max(r.MaxCores/count, r.Profile.TaskCores, 1)
	}
}

func bodies() protoreflect.OneofDescriptor {
	return (*Message)(nil).ProtoReflect().Descriptor().Oneofs().Get(0)
}

// wrap puts a body in a Message. Each type of body has exactly one field there.
func wrap(body proto.Message) *Message {
	message, fields := &Message{}, bodies().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); field.Message() == body.ProtoReflect().Descriptor() {
			message.ProtoReflect().Set(field, protoreflect.ValueOfMessage(body.ProtoReflect()))
			return message
		}
	}
	panic(fmt.Sprintf("%T is not a body of Message", body))
}

// unwrap returns a Message's body, or nil if it is of a later version.
func unwrap(message *Message) proto.Message {
	if field := message.ProtoReflect().WhichOneof(bodies()); field != nil {
		return message.ProtoReflect().Get(field).Message().Interface()
	}
	return nil
}

// Refuse returns a Refusal with a formatted reason.
func Refuse(format string, args ...any) *Refusal {
	return &Refusal{Reason: fmt.Sprintf(format, args...)}
}

// Error returns the reason, so that a Refusal can be an error.
func (r *Refusal) Error() string { return r.Reason }

// Final reports whether a submission in this state has ended.
func (s Submission_State) Final() bool { return s >= Submission_FINISHED }

// Final reports whether an application in this state has ended.
func (s Application_State) Final() bool { return s >= Application_FINISHED }

// MissedHeartbeats is how many may be missing before either end gives a stream up.
const MissedHeartbeats = 5

// LogHeartbeat is the longest that a worker which sends a log stays silent.
const LogHeartbeat = 2 * time.Second

// TimedOut is the exit code after a timeout, as it is for timeout(1).
const TimedOut = 124
